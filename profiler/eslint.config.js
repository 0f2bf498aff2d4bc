import js from "@eslint/js";
import globals from "globals";

export default [
  js.configs.recommended,
  { rules: { eqeqeq: "error", "no-shadow": "error", "prefer-const": "error" } },
  { languageOptions: { globals: globals.browser } },
  { files: ["browser-tests/**"], languageOptions: { globals: globals.node } },
];
