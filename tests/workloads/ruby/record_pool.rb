# frozen_string_literal: true

# Six threads share two of ActiveRecord's connections, and sleep while they have one.
#   roomy  a connection for each thread
#   http   a holder calls a slow service instead
#   idle   the connections stay with threads that went back to waiting for work
#   ended  the same, and those threads have ended
#   huge   one thread keeps all of 1,100 connections
require_relative "borrowers"
require "active_record"
require "net/http"

class Invoices
  def initialize(pool, port)
    @pool = pool
    @port = port
  end

  def settle
    @pool.with_connection do |connection|
      got_at = Workload.now
      connection.select_value("SELECT 1")
      sleep Borrowers::HOLD_SECONDS
      got_at
    end
  end

  def charge
    @pool.with_connection do
      got_at = Workload.now
      Net::HTTP.start("127.0.0.1", @port, nil) { |http| http.get("/") }
      got_at
    end
  end
end

# Returns its port.
def start_service
  server = TCPServer.new("127.0.0.1", 0)
  Workload.spawn_many("service", Borrowers.pool_size) do
    loop do
      client = server.accept
      client.gets("\r\n\r\n")
      sleep Borrowers::HOLD_SECONDS
      client.write("HTTP/1.1 204 No Content\r\n\r\n")
      client.close
    end
  end
  server.addr[1]
end

Workload.init(%w[roomy http idle ended huge])
ActiveRecord::Base.establish_connection(adapter: "sqlite3", database: ":memory:",
                                        pool: Workload.word?("huge") ? 1100 : Borrowers.pool_size,
                                        checkout_timeout: Borrowers::TIMEOUT, reaping_frequency: 0)
pool = ActiveRecord::Base.connection_pool
# Connecting and the first query load code, which is no wait for the pool.
connections = Array.new(pool.size) { pool.checkout }
if Workload.word?("huge")
  Workload.spawn_many("borrower", 2) { pool.checkout }
  Workload.hang(size: pool.size)
end
connections.each do |connection|
  connection.select_value("SELECT 1")
  pool.checkin(connection)
end
invoices = Invoices.new(pool, start_service)

if Workload.word?("idle") || Workload.word?("ended")
  Borrowers.queue_behind_leak { ActiveRecord::Base.connection }
else
  Borrowers.take_turns { Workload.word?("http") ? invoices.charge : invoices.settle }
end
