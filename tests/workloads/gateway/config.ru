# frozen_string_literal: true

require File.expand_path("upstream", File.dirname(__FILE__))

# Sleeps a little, and passes the request on.
class Gateway
  def call(env)
    sleep 0.02
    [200, {}, [Upstream.fetch(env["PATH_INFO"])]]
  end
end

run Gateway.new
