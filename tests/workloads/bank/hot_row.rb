# frozen_string_literal: true

# Six threads take turns at one row, for 50 ms each, on connections that only Thread#[] has.
# The PG variables name the database.
require "pg"

def connection = Thread.current[:connection] ||= PG.connect

def reserve_seat
  connection.exec("begin; update seats set n = n + 1")
  sleep 0.05
  connection.exec("commit")
end

threads = Array.new(6) { Thread.new { loop { reserve_seat } } }
sleep 0.5
puts "ready #{Process.pid}"
$stdout.flush
threads.each(&:join)
