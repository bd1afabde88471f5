-- Reads the terms and the states, runs each operation, and writes what changed.

local operations, packed_terms = ARGV[1], ARGV[2]

-- In the order of any_policy::kinds. The rest are made only when they are needed.
local policies = { token_bucket }
local use_readers = { bucket_use }
local function policy_for(kind)
  if not policies[kind] then
    if kind == SLIDING_LOG then policies[kind], use_readers[kind] = make_sliding_log() end
    if kind == FIXED_WINDOW or kind == SLIDING_WINDOW then
      policies[kind], use_readers[kind] = make_windows()
    end
    if kind == CALENDAR then policies[kind], use_readers[kind] = make_calendar() end
    if kind == IN_FLIGHT then policies[kind] = make_in_flight() end
    if kind == NO_STATE then
      policies[kind] = function(_, _, _, times) return times, pack('B', times), LATEST end
    end
  end
  return policies[kind], use_readers[kind]
end

local all_terms, next_terms = {}, 1
while next_terms <= #packed_terms do
  local kind, count, period, period_ns, cost, price, price_ticks, spare, spare_ticks, actual, at,
    at_ns, at_index, size, to_notes, flags, after =
    unpack_bytes('<dddddddddddddddd', packed_terms, next_terms)
  local terms = {
    kind = kind, apply = policies[kind] or policy_for(kind), count = count, period = period,
    period_ns = period_ns, cost = cost, length = period + period_ns / 1000, size = size,
    ticks_per_us = count * 1000, price = price, price_ticks = price_ticks, latest = 0,
    latest_ticks = 0, to_notes = to_notes, is_brought = flags % 2 == 1,
    mixes_kinds = flags % 4 >= 2,
  }
  -- All that it depends on is one string, and there may be other calls like it.
  if #operations > 6 and kind ~= SLIDING_LOG and kind ~= IN_FLIGHT and flags % 4 < 2
    and flags < 8 then
    terms.is_plain = true
  end
  if kind == TOKEN_BUCKET then -- a call fits if the bucket is full by `latest`
    terms.latest, terms.latest_ticks = in_range(now + spare, now_ns * count + spare_ticks, terms)
  elseif kind == IN_FLIGHT then -- which has no prices, and sends these in their place
    terms.holder, terms.heard, terms.held, terms.priority = price, price_ticks, spare, spare_ticks
    terms.waits = flags >= 4
  end
  if actual >= 0 then -- for a settlement
    terms.actual, terms.at, terms.at_ns, terms.at_index = actual, at, at_ns, at_index
  elseif at_index >= 0 then -- for a booking, a hold or a lease, `at` is a span from now
    terms.latest_turn = now + at
    terms.leases = flags >= 8
    terms.span_ends = min(now + at + ceil((now_ns + at_ns) / 1000), YEAR_2250)
  end
  all_terms[#all_terms + 1], next_terms = terms, after
end

-- MGET gives nil for a key of another type, too, so those that must be strings are looked for.
local function read_slot(first, last)
  local found, absent, absent_count = call('MGET', unpack(KEYS, first, last)), {}, 0
  for key = first, last do
    if not found[key - first + 1] and key_marks[key] % 2 == MUST_BE_A_STRING then
      absent_count = absent_count + 1
      absent[absent_count] = KEYS[key]
    end
  end
  for key = first, absent_count > 0 and call('EXISTS', unpack(absent)) > 0 and last or 0 do
    if not found[key - first + 1] and key_marks[key] % 2 == MUST_BE_A_STRING
      and call('EXISTS', KEYS[key]) > 0 then
      found[key - first + 1] = UNREADABLE
    end
  end
  return found
end

-- A node of a cluster refuses any key that it does not hold, and nothing is written before all are
-- read. A server behind a proxy would take any key, so it must first show that it is such a node.
if further_keys == 0 then
  states = read_slot(1, #KEYS)
elseif not pcall(function()
  call('CLUSTER', 'KEYSLOT', KEYS[1])
  local first = 1
  for last = 1, #KEYS do
    if (key_marks[last + 1] or BEGINS_A_SLOT) >= BEGINS_A_SLOT then
      local found = read_slot(first, last)
      for key = first, last do states[key] = found[key - first + 1] end
      first = last + 1
    end
  end
end) then
  return redis.error_reply('APART this server does not take these slots together')
end

local with_notes
local function decide(terms, key, verb, times)
  if verb <= SETTLE and not states[key + terms.to_notes] and not terms.mixes_kinds
    and not terms.leases then
    local fitting, part, use = terms.apply(terms, key, verb, times)
    if fitting or not use then return fitting, part end
  end
  with_notes = with_notes or make_notes(policy_for)
  return with_notes(terms, key, verb, times)
end

local reply, parts, position = { pack('<I7H', now, now_ns) }, 1, 1
while position <= #operations do
  local verb, times, claims, key, key_high, terms = byte(operations, position, position + 5)
  if claims == 1 then
    key, terms, parts = key + 256 * key_high, all_terms[terms], parts + 1
    -- Among many keys most are absent, and the same call does the same to each of those.
    local begins = terms.is_plain and verb == ACQUIRE and times == 1
      and not (states[key] or states[key + terms.to_notes])
    local known = begins and terms.beginning
    if known then
      reply[parts], states[key], expiries[key] = known[1], known[2], known[3]
    else
      local _, part = decide(terms, key, verb, times)
      reply[parts] = part or UNREADABLE
      if begins then terms.beginning = { part, states[key], expiries[key] } end
    end
  else -- all or nothing: check each, then charge each
    local all_fit = verb == ACQUIRE
    for at = position + 3, position + 3 * claims, 3 do
      key, key_high, terms = byte(operations, at, at + 2)
      local fitting, part = decide(all_terms[terms], key + 256 * key_high, PEEK, 1)
      parts, all_fit = parts + 1, all_fit and fitting == 1
      reply[parts] = part or UNREADABLE
    end
    for at = position + 3, all_fit and position + 3 * claims or 0, 3 do
      key, key_high, terms = byte(operations, at, at + 2)
      decide(all_terms[terms], key + 256 * key_high, ACQUIRE, 1)
    end
  end
  position = position + 3 + 3 * claims
end

for key = 1, #KEYS do
  if expiries[key] then call('SET', KEYS[key], states[key], 'PXAT', expiry(expiries[key])) end
end
return table.concat(reply)
