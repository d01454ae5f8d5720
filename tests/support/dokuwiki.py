"""Debian's DokuWiki, with an administrator and pages that have old revisions."""

import hashlib
import os
import subprocess
from pathlib import Path

PROGRAM = Path("/usr/share/dokuwiki")
TITLES = ("fish", "delete", "edit", "vote", "howto:revert", "members:plans")
_FOLDERS = "attic cache index locks log media media_attic media_meta meta pages tmp"
_SAVE = """<?php
define('NOSESSION', 1);
require '%s/inc/init.php';
$titles = array_slice($argv, 1);
foreach (['first', 'second'] as $draft) {
    saveWikiText('start', "The $draft list: [[:" . implode(']] [[:', $titles) . ']]', $draft);
    foreach ($titles as $title) saveWikiText($title, "The $draft text on $title.", $draft);
    if ($draft == 'first') sleep(1);  // a revision is named by its second
}
"""


def install(folder, login, password):
    """Gives the arguments with which `php` uses this folder."""
    conf, data = folder / "conf", folder / "data"
    for path in (conf, *(data / name for name in _FOLDERS.split())):
        path.mkdir(parents=True)
    settings = {"savedir": data, "useacl": 1, "superuser": "@admin", "subscribers": 1}
    settings |= {"updatecheck": 0, "dnslookups": 0, "passcrypt": "md5"}
    lines = (f"$conf['{name}'] = '{value}';" for name, value in settings.items())
    (conf / "local.php").write_text("<?php " + "\n".join(lines))
    # These two would call DokuWiki's own servers.
    (conf / "plugins.local.php").write_text(
        "<?php $plugins['extension'] = $plugins['popularity'] = 0;"
    )
    digest = hashlib.md5(password.encode()).hexdigest()
    (conf / "users.auth.php").write_text(f"{login}:{digest}:A:a@example.org:admin,user\n")
    (conf / "acl.auth.php").write_text("* @ALL 1\n* @user 8\nmembers:* @ALL 0\n")
    (folder / "first.php").write_text(f"<?php define('DOKU_CONF', '{conf}/');")
    (folder / "save.php").write_text(_SAVE % PROGRAM)
    options = ["-d", f"auto_prepend_file={folder}/first.php", "-d", f"session.save_path={data}/tmp"]
    subprocess.run(["php", *options, folder / "save.php", *TITLES], check=True)
    return options


def serve(options, port, log):
    command = ["php", *options, "-d", "opcache.enable_cli=1", "-S", f"127.0.0.1:{port}"]
    return subprocess.Popen(command, cwd=PROGRAM, stdout=log, stderr=log)


def state(folder):
    """The pages, their old revisions, change logs and subscribers, and the locks on them."""
    patterns = ("pages/**/*.txt", "attic/**/*.gz", "meta/**/*.changes", "meta/**/*.mlist")
    paths = (path for kind in (*patterns, "locks/*.lock") for path in folder.glob(f"data/{kind}"))
    return {os.path.relpath(path, folder): path.read_bytes() for path in paths}
