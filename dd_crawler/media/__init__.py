"""FILES_STORE: saving each page's images and documents."""
