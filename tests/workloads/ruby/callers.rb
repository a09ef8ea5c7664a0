# frozen_string_literal: true

# Two plain threads call a service, which is a child, and give each call 0.7 s.
#
#   silent  it never answers
#   slow    a healthy twin: it answers after half a second
#   news    another: it has none, and they stay on their connections
require "socket"
require "timeout"
require_relative "workload"

Workload.init(%w[silent slow news])

listener = TCPServer.new("127.0.0.1", 0)
port = listener.addr[1]
fork do
  loop do
    Thread.new(listener.accept) do |client|
      sleep 0.5
      client.puts "ok" if Workload.word?("slow")
      client.read
    ensure
      client.close
    end
  end
end
listener.close

class Rates
  def fetch(connection)
    Timeout.timeout(0.7) { connection.gets }
  rescue Timeout::Error
    retry if Workload.word?("news")
  end
end

Workload.spawn_many("caller", 2) do
  loop { TCPSocket.open("127.0.0.1", port) { |connection| Rates.new.fetch(connection) } }
end
Workload.hang
