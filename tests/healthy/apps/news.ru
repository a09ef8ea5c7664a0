# frozen_string_literal: true

# /poll waits for the next headline, which seldom comes. Any other path is answered at once.
class News
  POLL_SECONDS = 25

  def initialize
    @lock = Mutex.new
    @published = ConditionVariable.new
  end

  def call(env)
    case env["PATH_INFO"]
    when "/poll" then @lock.synchronize { @published.wait(@lock, POLL_SECONDS) }
    when "/publish" then @lock.synchronize { @published.broadcast }
    end
    [200, { "content-type" => "text/plain" }, ["news\n"]]
  end
end

run News.new
