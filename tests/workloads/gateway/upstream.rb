# frozen_string_literal: true

require "net/http"

# The service on the loopback port UPSTREAM_PORT.
module Upstream
  PORT = Integer(ENV.fetch("UPSTREAM_PORT"))

  def self.fetch(path)
    Net::HTTP.start("127.0.0.1", PORT, nil, read_timeout: 600) { |http| http.get(path).body }
  end
end
