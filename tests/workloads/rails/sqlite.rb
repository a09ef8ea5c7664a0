# frozen_string_literal: true

# A child process keeps trying to write to a SQLite file, while its parent sleeps in a transaction.
require "sqlite3"
require "tempfile"
require_relative "../ruby/workload"

Workload.init([])
FILE = Tempfile.new

def import_orders(database)
  database.execute("create table orders (id integer)")
  database.transaction(:immediate) { sleep }
end

def place_order(database)
  database.busy_timeout = 600_000
  database.execute("insert into orders values (1)")
end

fork do
  sleep 0.5
  puts "ready #{Process.ppid}", JSON.generate(target: Process.pid)
  place_order(SQLite3::Database.new(FILE.path))
end
Workload.spawn("importer") { import_orders(SQLite3::Database.new(FILE.path)) }
sleep 120
