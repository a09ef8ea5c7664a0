# frozen_string_literal: true

require "json"

run lambda { |_env|
  # As if for another service's reply.
  sleep 0.005
  [200, { "content-type" => "application/json" }, [JSON.generate((1..100).map { |id| { id: id } })]]
}
