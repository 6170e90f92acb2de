// Loaded into each Node process of a check. If the process is a test runner, its report goes to
// the folder in LAYERED_REPORTS as well as to wherever the command sends it.
"use strict";
const folder = process.env.LAYERED_REPORTS;
const isInsideATest = process.env.PYTEST_CURRENT_TEST || process.env.NODE_TEST_CONTEXT;
const runner = process.execArgv.includes("--test")
  ? "node"
  : (/\/(jest|vitest)(\.[cm]?js)?$/.exec(process.argv[1] || "") || [])[1];

if (folder && runner && !isInsideATest) {
  delete process.env.LAYERED_REPORTS; // A runner that one of its tests starts is not the check's.
  const file = `${folder}/${runner}-${process.pid}`;
  const has = (pattern) => process.argv.some((argument) => pattern.test(argument));
  const add = (...options) => {
    const end = process.argv.indexOf("--");
    process.argv.splice(end < 0 ? process.argv.length : end, 0, ...options);
  };
  if (runner === "node") {
    const { appendFileSync } = require("fs");
    const write = process.stdout.write;
    process.stdout.write = function (chunk, ...rest) {
      appendFileSync(`${file}.txt`, chunk);
      return write.call(this, chunk, ...rest);
    };
  } else if (has(/^--(json|outputFile|version|help|listTests)/)) {
    // The command has a use of its own for that output, or runs no test.
  } else if (runner === "jest") {
    add("--json", `--outputFile=${file}.json`);
  } else {
    const usual = has(/^--reporter/) ? [] : ["--reporter=default"];
    add(...usual, "--reporter=json", `--outputFile.json=${file}.json`);
  }
}
