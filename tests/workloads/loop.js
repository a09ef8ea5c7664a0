// A server with a client of its own, in a child. Usage: node loop.js hangs|brief
//
//   hangs  a request waits in execSync for good
//   brief  the healthy twin: it runs its command asynchronously
const { exec, execSync, spawn } = require("child_process");
const http = require("http");

const server = http.createServer((request, response) => {
  if (process.argv[2] === "hangs") execSync("echo ready now >&2; sleep 120", { stdio: ["ignore", "pipe", 1] });
  exec("echo ready now >&2; sleep 120", () => response.end()).stderr.pipe(process.stdout);
});

server.listen(0, "127.0.0.1", () => spawn("bash", ["-c",
  `exec 3<>/dev/tcp/127.0.0.1/${server.address().port}; printf 'GET / HTTP/1.0\\r\\n\\r\\n' >&3; sleep 120`]));
