// Node loads this before srt. It gives srt its settings, and names each host that srt refuses.
const fs = require("node:fs");
const path = require("node:path");

const { settings, nodeOptions } = JSON.parse(process.env.LAYERED_SRT);
delete process.env.LAYERED_SRT;
process.env.NODE_OPTIONS = nodeOptions;

// srt leaves placeholders in its current folder, which must therefore not be the project.
// Its sockets need a short path.
const folder = fs.realpathSync(fs.mkdtempSync("/tmp/layered-"));
process.on("exit", () => fs.rmSync(folder, { recursive: true, force: true }));
const temporary = path.join(folder, "tmp");
const sockets = path.join(folder, "srt");
fs.mkdirSync(temporary);
fs.mkdirSync(sockets);
settings.filesystem.allowWrite.push(temporary);
settings.filesystem.allowRead.push(sockets);
process.env.TMPDIR = sockets;
fs.writeFileSync(path.join(folder, "settings.json"), JSON.stringify(settings));
process.argv.splice(2, 0, "--settings", path.join(folder, "settings.json"));
process.env.LAYERED_FOLDER = process.cwd();
process.env.CLAUDE_CODE_TMPDIR = temporary;
process.chdir(folder);

// Only srt's debug log says what was refused.
process.env.SRT_DEBUG = "1";
const named = new Set();
for (const method of ["error", "warn"]) {
  const write = console[method];
  console[method] = (text, ...rest) => {
    if (!String(text).startsWith("[SandboxDebug]")) return write(text, ...rest);
    const host = /^\S+ No matching config rule, denying: (\S+)$/.exec(text)?.[1];
    if (host && !named.has(host)) write(`The sandbox refused the host ${host}`);
    named.add(host);
  };
}
