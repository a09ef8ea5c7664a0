# frozen_string_literal: true

# These gems are pure Ruby, so every Ruby under test can load Debian's copies.
$LOAD_PATH.concat(Dir["/usr/share/rubygems-integration/all/gems/" \
                      "{connection_pool-*/lib,concurrent-ruby-[0-9]*/lib/concurrent-ruby}"])
