-- The files of this folder, joined, are the one script that decides a batch of calls. It only
-- checks and charges; the C++ policy works out each decision from the state that it returns.
-- docs/reference/stored-state.md gives the stored format, and script.cpp the arguments and
-- the reply.
--
-- Lua's numbers hold 53 bits, so a time is microseconds plus a remainder.

local call, byte, pack, unpack_bytes = redis.call, string.byte, struct.pack, struct.unpack
local floor, ceil, min, max = math.floor, math.ceil, math.min, math.max

local VERSION, UNREADABLE = 1, '\255'
local PEEK, ACQUIRE, BOOK, SETTLE, BOOKED = 0, 1, 2, 3, 254
local SLIDING_LOG, SLIDING_WINDOW = 2, 4
local BUCKET, WINDOW, ENTRY = '<BI6HI5I7I7I7', '<BI6HI7I7I7I7', '<BI7HI7I7'
local LATEST, YEAR_2250, DEEPEST_DEBT = 2 ^ 53 - 2, 8.836e15, 2 ^ 52

local time = call('TIME')
local now, now_ns, expiry_shift = time[1] * 1000000 + time[2], 0, 0
if ARGV[4] then -- a test's time; its keys last a day longer, since that clock may stand still
  local real = now
  now, now_ns = unpack_bytes('<dd', ARGV[4])
  expiry_shift = real - now + 86400e6
end

local states, expiries = {}, {} -- by the key's index; a state with an expiry is to be written

local function expiry(rested_at)
  return string.format('%d', ceil((rested_at + expiry_shift) / 1000))
end

local function calls_that_fit(room, terms, times)
  return terms.cost == 0 and times or max(0, min(times, floor(room / terms.cost)))
end

local function can_book(terms, turn)
  return turn <= min(terms.latest_turn or now, YEAR_2250)
end

-- Each policy is `function(terms, key, verb, times)`. It returns how many of `times` equal
-- calls fit, and its part of the reply; or nothing, if the state is unreadable.
-- To BOOK is to ACQUIRE, but a call that does not fit is charged as of the instant when it will,
-- if that is soon enough and the state can hold it. The count is then BOOKED.
