# frozen_string_literal: true

# Threads share two of Sequel's connections.
#   full     two sleep inside transactions, and two more wait for a connection
#   alone    one sleeps inside a transaction, and holds up no other thread
#   outside  the healthy twin: it sleeps after its transaction
require "sequel"
require_relative "../ruby/workload"

Workload.init(%w[full alone outside])
DB = Sequel.connect("mock://sqlite", max_connections: 2, pool_timeout: 600)

def charge
  DB.transaction { sleep 600 unless Workload.word?("outside") }
  sleep 600
end

def start(name, count)
  threads = Workload.spawn_many(name, count) { charge }
  sleep 0.05 until threads.all? { |thread| thread.backtrace.first&.match?(/sleep|wait|pop/) }
end

start("holder", Workload.word?("full") ? 2 : 1)
start("borrower", 2) if Workload.word?("full")
Workload.hang(size: 2)
