# dd-crawler crawl dd_crawler -a seeds=seeds.txt -s RENDER_RECIPES=examples/recipes.yaml
- match: /catalog$
  steps:
    - click: {selector: "#show-all", optional: true, timeout: 2}
    - load_more: {selector: button.more, times: 10}
    - screenshot

- match: /timeline
  steps:
    - scroll_to_bottom: 5
    - eval_js: document.querySelectorAll("article").length

- match: /archive$
  steps:
    - goto: /search
    - fill: {selector: "input[name=q]", value: storks}
    - press: Enter
    - wait_for_selector: .results
