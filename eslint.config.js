import js from "@eslint/js";
import globals from "globals";

const PARSES_HTML = "Users' text must stay text: build elements with dom.js.";

export default [
  { ignores: ["target", "dist", "**/.venv"] },
  js.configs.recommended,
  { rules: { eqeqeq: "error", "prefer-const": "error", "no-var": "error" } },
  {
    files: ["src/web/assets/*.js"],
    languageOptions: { globals: globals.browser },
    rules: {
      "no-restricted-properties": [
        "error",
        ...["innerHTML", "outerHTML", "insertAdjacentHTML"].map((property) => ({ property, message: PARSES_HTML })),
      ],
    },
  },
  // Parts of these run in the page.
  { files: ["tools/browser/*.js"], languageOptions: { globals: { ...globals.node, ...globals.browser } } },
];
