// The page's scripts, less those that are older than this check.
const js = require("@eslint/js");
const globals = require("globals");

const OLDER = `api armed counts dom draft events fields figures form geometry health history list live
  login main route setup stage viewer wall`.split(/\s+/);

module.exports = [
  { ignores: OLDER.map((name) => `src/web/page/${name}.js`) },
  js.configs.recommended,
  { languageOptions: { globals: globals.browser }, rules: { eqeqeq: "error", "prefer-const": "error" } },
];
