# frozen_string_literal: true

require "net/http"

# A payment service on the loopback port UPSTREAM_PORT. It never answers.
module Gateway
  PORT = Integer(ENV.fetch("UPSTREAM_PORT"))

  def self.charge
    http = Net::HTTP.new("127.0.0.1", PORT, nil)
    http.read_timeout = 3600
    http.get("/silent")
  end
end
