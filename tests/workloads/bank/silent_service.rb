# frozen_string_literal: true

# Prints its port on loopback, takes one call, and never answers it.
require "socket"

$stdout.sync = true
server = TCPServer.new("127.0.0.1", 0)
puts server.addr[1]
CALL = server.accept
puts "called"
sleep
