-- The files of this folder, joined, are the one script that decides a batch of calls. It only
-- checks and charges; the C++ policy works out each decision from the state that it returns.
-- docs/reference/stored-state.md gives the stored format, and script.cpp the arguments and
-- the reply.
--
-- Lua's numbers hold 53 bits, so a time is microseconds plus a remainder.

local call, byte, pack, unpack_bytes = redis.call, string.byte, struct.pack, struct.unpack
local floor, ceil, min, max = math.floor, math.ceil, math.min, math.max

local UNREADABLE = '\255'

-- Keys from further slots of a cluster cannot be declared, and follow the three arguments.
local key_marks, KEYS = { byte(ARGV[3], 1, -1) }, KEYS
local further_keys = #key_marks - #KEYS
if further_keys > 0 then
  KEYS = { unpack(KEYS) }
  for i = 4, 3 + further_keys do KEYS[#KEYS + 1] = ARGV[i] end
end

local time = call('TIME')
local real_time = time[1] * 1000000 + time[2]
local now, now_ns, expiry_shift_ms = real_time, 0, 0
-- A test's time. Its keys last three centuries longer, since it may stand still.
if ARGV[4 + further_keys] then
  now, now_ns = unpack_bytes('<dd', ARGV[4 + further_keys])
  expiry_shift_ms = 1e13
end

local states, expiries = {}, {} -- by the key's index; a state with an expiry is to be written

local last_time, last_expiry
local function expiry(rested_at)
  if rested_at ~= last_time then
    last_time = rested_at
    last_expiry = string.format('%d', ceil(rested_at / 1000) + expiry_shift_ms)
  end
  return last_expiry
end

local function delete(key)
  call('DEL', KEYS[key])
  states[key], expiries[key] = false, nil
end

local function calls_that_fit(room, terms, times)
  return terms.cost == 0 and times or max(0, min(times, floor(room / terms.cost)))
end

local function can_book(terms, turn)
  return turn <= min(terms.latest_turn or now, YEAR_2250)
end

-- Each policy is `function(terms, key, verb, times, afresh)`. It returns how many of `times` equal
-- calls fit, its part of the reply and, to a PEEK, how many units fit. It returns nothing if the
-- state is unreadable. For a state that is not to be taken over, it returns nil, nil and the *use*
-- in it, which notes.lua describes. With `afresh` it takes the state as absent.
-- To BOOK is to ACQUIRE, but a call that does not fit is charged as of the instant when it will,
-- if that is soon enough and the state can hold it. The count is then BOOKED.
