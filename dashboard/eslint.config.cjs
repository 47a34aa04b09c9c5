// CommonJS, because only require() looks in NODE_PATH, where tests/lint.sh puts the linters.
const { configs } = require("@eslint/js");

const MARKUP = "/^(innerHTML|outerHTML|insertAdjacentHTML|srcdoc|setHTMLUnsafe)$/";

module.exports = [
  configs.recommended,
  {
    rules: {
      "no-undef": "off", // tsc knows the browser's names, and checks this
      eqeqeq: "error",
      "no-eval": "error",
      "no-shadow": "error",
      "no-var": "error",
      "prefer-const": "error",
      "no-restricted-syntax": [
        "error",
        { selector: `Identifier[name=${MARKUP}]`, message: "Text stays text: use lib/view.js." },
      ],
    },
  },
];
