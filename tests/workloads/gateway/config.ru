# frozen_string_literal: true

require File.expand_path("upstream", File.dirname(__FILE__))

# Sleeps a little, and passes the request on.
class Gateway
  def call(env)
    sleep 0.02
    retry_for_ever if env["PATH_INFO"] == "/retry"
    [200, {}, [Upstream.fetch(env["PATH_INFO"])]]
  end

  def retry_for_ever
    Upstream.fetch("/retrying")
    loop { sleep 0.1 }
  end
end

run Gateway.new
