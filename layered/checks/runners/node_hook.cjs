// Loaded into each Node process of a check. If the process is a test runner, it goes on after a
// failure, and its report goes to the folder in LAYERED_REPORTS as well as to the usual place.
"use strict";
const fs = require("fs");
const folder = process.env.LAYERED_REPORTS;
const isInsideATest = process.env.PYTEST_CURRENT_TEST || process.env.NODE_TEST_CONTEXT;
const program = process.argv[1] || "";
const runner = process.execArgv.includes("--test")
  ? "node"
  : (/\/_?(jest|vitest|mocha)(\/lib\/cli\/cli)?(\.[cm]?js)?$/.exec(program) || [])[1];

const has = (pattern) => process.argv.some((argument) => pattern.test(argument));

function add(...options) {
  const end = process.argv.indexOf("--");
  process.argv.splice(end < 0 ? process.argv.length : end, 0, ...options);
}

function dropBail() {
  const index = process.argv.findIndex((argument) => /^(-b|--bail(=.*)?)$/.test(argument));
  if (index > 1) process.argv.splice(index, /^\d+$/.test(process.argv[index + 1]) ? 2 : 1);
}

// Before 0.31, Vitest has no such option, and will not start with it.
function vitestCanBail() {
  try {
    const manifest = require.resolve("vitest/package.json", { paths: [fs.realpathSync(program)] });
    return !/^0\.([12]?\d|30)\./.test(require(manifest).version);
  } catch {
    return true;
  }
}

// Mocha takes one reporter only, so its events are written down in Jest's form.
function listenToMocha(file) {
  const { Runner } = require(require.resolve("mocha", { paths: [fs.realpathSync(program)] }));
  const statuses = { pass: "passed", fail: "failed", pending: "pending" };
  const report = { testResults: [], wasInterrupted: false };
  const emit = Runner.prototype.emit;
  Runner.prototype.emit = function (event, test, error) {
    if (event === "start") delete process.env.LAYERED_REPORTS;
    if (event === "end") fs.writeFileSync(file, JSON.stringify(report));
    if (statuses[event]) {
      const result = { title: test.fullTitle(), status: statuses[event] };
      result.failureMessages = error ? [String(error.message)] : [];
      report.testResults.push({ name: test.file || "mocha", assertionResults: [result] });
      report.wasInterrupted ||= test.type !== "test"; // A hook that fails skips its tests.
    }
    return emit.apply(this, arguments);
  };
}

if (folder && runner && !isInsideATest) {
  // A runner that one of its tests starts is not the check's. Mocha may first start itself again.
  if (runner !== "mocha") delete process.env.LAYERED_REPORTS;
  const file = `${folder}/${runner}-${process.pid}`;
  if (runner === "node") {
    const write = process.stdout.write;
    process.stdout.write = function (chunk, ...rest) {
      fs.appendFileSync(`${file}.txt`, chunk);
      return write.call(this, chunk, ...rest);
    };
  } else if (has(/^--(json|outputFile|version|help|listTests)/)) {
    // The command has a use of its own for that output, or runs no test.
  } else if (runner === "mocha") {
    dropBail();
    add("--no-bail");
    try {
      listenToMocha(`${file}.json`);
    } catch {} // Then its exit status is all that is known.
  } else if (runner === "jest") {
    dropBail();
    add("--bail=0", "--json", `--outputFile=${file}.json`);
  } else {
    dropBail();
    const usual = has(/^--reporter/) ? [] : ["--reporter=default"];
    const noBail = vitestCanBail() ? ["--bail=0"] : [];
    add(...usual, ...noBail, "--reporter=json", `--outputFile.json=${file}.json`);
  }
}
