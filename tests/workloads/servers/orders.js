// /hang runs a child that does not end. The argument is the port.
"use strict";

const { execSync } = require("child_process");

require("http").createServer((request, response) => {
  if (request.url === "/hang") execSync("sleep 300");
  response.end("ok\n");
}).listen(Number(process.argv[2]), "127.0.0.1", () => console.log("listening"));
