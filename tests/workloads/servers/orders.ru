# frozen_string_literal: true

# /hang waits for a reply that never comes.
module Orders
  SILENT, KEPT_OPEN = IO.pipe

  def self.call(env)
    ask_warehouse if env["PATH_INFO"] == "/hang"
    [200, {}, ["ok\n"]]
  end

  def self.ask_warehouse
    SILENT.read(1)
  end
end

run Orders
