-- Reads the terms and the states, runs each operation, and writes what changed.

local operations, packed_terms, kinds = ARGV[1], ARGV[2], ARGV[3]
local policies = { token_bucket, false, window, window } -- in the order of any_policy::kinds

local all_terms, next_terms = {}, 1
while next_terms <= #packed_terms do
  local kind, count, period, period_ns, cost, price, price_ticks, spare, spare_ticks, actual, at,
    at_ns, at_index, after = unpack_bytes('<ddddddddddddd', packed_terms, next_terms)
  if kind == SLIDING_LOG and not policies[kind] then policies[kind] = make_sliding_log() end
  local terms = {
    kind = kind, apply = policies[kind], count = count, period = period, period_ns = period_ns,
    cost = cost, length = period + period_ns / 1000, index = false, ticks_per_us = count * 1000,
    price = price, price_ticks = price_ticks, latest = 0, latest_ticks = 0,
  }
  if terms.apply == token_bucket then -- a call fits if the bucket is full by `latest`
    terms.latest, terms.latest_ticks = carried(now + spare, now_ns * count + spare_ticks, terms)
  end
  if actual >= 0 then -- for a settlement
    terms.actual, terms.at, terms.at_ns, terms.at_index = actual, at, at_ns, at_index
  end
  if at > 0 then terms.latest_turn = now + at end -- for a booking
  all_terms[#all_terms + 1], next_terms = terms, after
end

if #KEYS == 1 then
  local stored = byte(kinds) ~= SLIDING_LOG and redis.pcall('GET', KEYS[1])
  states[1] = type(stored) == 'table' and UNREADABLE or stored
elseif #KEYS > 1 then
  -- MGET gives nil for a key of another type, too.
  states = call('MGET', unpack(KEYS))
  local absent, count = {}, 0
  for key = 1, #KEYS do
    if not states[key] and byte(kinds, key) ~= SLIDING_LOG then
      count = count + 1
      absent[count] = KEYS[key]
    end
  end
  if count > 0 and call('EXISTS', unpack(absent)) > 0 then
    for key = 1, #KEYS do
      if not states[key] and call('EXISTS', KEYS[key]) > 0 then states[key] = UNREADABLE end
    end
  end
end

local reply, parts, position = { pack('<I7H', now, now_ns) }, 1, 1
while position <= #operations do
  local verb, times, claims, key, terms = byte(operations, position, position + 4)
  if verb > SETTLE then -- reset
    call('DEL', KEYS[key])
    states[key], expiries[key] = false, nil
  elseif claims == 1 then
    terms = all_terms[terms]
    local _, part = terms.apply(terms, key, verb, times)
    parts = parts + 1
    reply[parts] = part or UNREADABLE
  else -- all or nothing: check each, then charge each
    local all_fit = verb == ACQUIRE
    for at = position + 3, position + 1 + 2 * claims, 2 do
      key, terms = byte(operations, at, at + 1)
      local fitting, part = all_terms[terms].apply(all_terms[terms], key, PEEK, 1)
      parts, all_fit = parts + 1, all_fit and fitting == 1
      reply[parts] = part or UNREADABLE
    end
    for at = position + 3, all_fit and position + 1 + 2 * claims or 0, 2 do
      key, terms = byte(operations, at, at + 1)
      all_terms[terms].apply(all_terms[terms], key, ACQUIRE, 1)
    end
  end
  position = position + 3 + 2 * claims
end

local last_time, last_expiry
for key = 1, #KEYS do
  local rested_at = expiries[key]
  if rested_at then
    if rested_at ~= last_time then last_time, last_expiry = rested_at, expiry(rested_at) end
    call('SET', KEYS[key], states[key], 'PXAT', last_expiry)
  end
end
return table.concat(reply)
