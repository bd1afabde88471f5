# Most of a build's time goes into reading the same headers of other projects again and again.
function(dripgate_precompile target)
  if(PROJECT_IS_TOP_LEVEL)
    target_precompile_headers(${target} PRIVATE
      <algorithm> <chrono> <deque> <functional> <future> <map> <optional> <set> <span> <variant>
      <boost/asio/any_io_executor.hpp> <boost/asio/co_spawn.hpp> <boost/asio/io_context.hpp>
      <boost/asio/use_awaitable.hpp> <boost/container/small_vector.hpp> ${ARGN})
  endif()
endfunction()
