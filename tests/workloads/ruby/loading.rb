# frozen_string_literal: true

# Threads wait for a file that another thread is loading, by `autoload` or by `require`.
#   cycle    two files need each other
#   join     a file waits for a thread that needs it
#   slow     a file waits on a queue
#   healthy  eight threads keep loading the same new files, each of which takes a moment
#   late     it all begins only after the gate
# The files go in the folder that LOADING_FOLDER names.
require_relative "workload"

Workload.init(%w[autoload require cycle join slow healthy late])
FOLDER = ENV.fetch("LOADING_FOLDER") + "/#{Process.pid}"
Dir.mkdir(FOLDER)
BEGUN = Queue.new
NEVER = Queue.new

def path_of(name)
  "#{FOLDER}/#{name.downcase}.rb"
end

def use(name)
  Workload.word?("require") ? "require(#{path_of(name).inspect})" : name
end

def define(name, body)
  File.write(path_of(name), "module #{name}\n  BEGUN << 1\n  #{body}\nend\n")
  Object.autoload(name, path_of(name)) unless Workload.word?("require")
end

def need(name)
  eval(use(name))
end

def await_loads(count)
  sleep 0.01 until BEGUN.size >= count
end

def load_together
  400.times { |number| define("Part#{number}", "sleep 0.15") }
  Workload.spawn_many("boot", 8) { 400.times { |number| need("Part#{number}") } }
end

Workload.start if Workload.word?("late")
if Workload.word?("healthy")
  load_together
elsif Workload.word?("cycle")
  define("Parcel", "await_loads(2); #{use('Route')}")
  define("Route", "await_loads(2); #{use('Parcel')}")
  Workload.spawn("packer") { need("Parcel") }
  Workload.spawn("driver") { need("Route") }
  await_loads(2)
else
  define("Parcel", Workload.word?("join") ? "Workload.spawn('helper') { need('Parcel') }.join" : "NEVER.pop")
  Workload.spawn("packer") { need("Parcel") }
  await_loads(1)
  Workload.spawn_many("waiter", 2) { need("Parcel") } if Workload.word?("slow")
end
Workload.hang
