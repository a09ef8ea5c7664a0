// A web server that reads and compresses a file, both in libuv's thread pool. It prints its URL.
"use strict";

const { readFile } = require("fs/promises");
const { createServer } = require("http");
const { promisify } = require("util");
const gzip = promisify(require("zlib").gzip);

const server = createServer(async (request, response) => {
  const body = await gzip(await readFile(__filename));
  response.writeHead(200, { "Content-Encoding": "gzip" }).end(body);
});

server.listen(0, "127.0.0.1", () => console.log(`ready http://127.0.0.1:${server.address().port}`));
