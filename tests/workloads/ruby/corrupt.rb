# frozen_string_literal: true

# A long wait in a real Ruby, which then overwrites its own structures. It runs no code afterwards.
#
#   cyclic  the list of threads never ends, and the holder's class is its own superclass
#   huge    the holder's name claims to be longer than memory
require "fiddle"
require_relative "workload"

Workload.init(%w[cyclic huge])

# The offsets of an object's third and fifth words.
LENGTH = SUPERCLASS = 16
DATA_POINTER = 32
LOCK = Mutex.new

class Vault
  def hold = LOCK.synchronize { sleep }
end

def peek(address) = Fiddle::Pointer.new(address)[0, 8].unpack1("Q")

def poke(address, word)
  Fiddle::Pointer.new(address)[0, 8] = [word].pack("Q")
end

holder = Workload.spawn("holder" * 200) { Vault.new.hold }
sleep 0.01 until LOCK.locked? && holder.stop?
waiter = Workload.spawn("waiter") { LOCK.lock }
sleep 0.01 until waiter.stop?

GC.disable
if Workload.word?("huge")
  poke(Fiddle.dlwrap(holder.name) + LENGTH, 1 << 62)
else
  # A thread's structure begins with its link to the next.
  last = peek(Fiddle.dlwrap(waiter) + DATA_POINTER)
  poke(last, last)
  poke(Fiddle.dlwrap(Vault) + SUPERCLASS, Fiddle.dlwrap(Vault))
end
Workload.hang
