-- Decides a batch of calls. It only checks and charges; the C++ policy works out each decision
-- from the state that this returns. docs/redis.md gives the stored format, and script.cpp the
-- arguments and the reply.
--
-- Lua's numbers hold 53 bits, so a time is microseconds plus a remainder.

local call, byte, pack, unpack_bytes = redis.call, string.byte, struct.pack, struct.unpack
local floor, ceil, min, max = math.floor, math.ceil, math.min, math.max

local VERSION, UNREADABLE = 1, '\255'
local PEEK, ACQUIRE, SETTLE = 0, 1, 2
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

-- Signed integers of 176 bits, for the rare cases that outgrow 53. Made only when needed.
local function wide_arithmetic()
  local LIMB = 2 ^ 22
  local function wide(number)
    if type(number) == 'table' then return number end
    local limbs = {}
    for i = 1, 8 do
      limbs[i] = number % LIMB
      number = (number - limbs[i]) / LIMB
    end
    return limbs
  end
  local function multiply_add(a, b, c)
    a, b, c = wide(a), wide(b), wide(c)
    local limbs, sum = {}, 0
    for i = 1, 8 do
      sum = sum + c[i]
      for j = 1, i do sum = sum + a[j] * b[i - j + 1] end
      limbs[i] = sum % LIMB
      sum = (sum - limbs[i]) / LIMB
    end
    return limbs
  end
  local function rough(limbs)
    local number = limbs[8] < LIMB / 2 and limbs[8] or limbs[8] - LIMB
    for i = 7, 1, -1 do number = number * LIMB + limbs[i] end
    return number
  end
  -- The quotient as a number, at most LATEST, and the remainder.
  local function divide(rest, divisor)
    local quotient, size = 0, rough(divisor)
    if rough(rest) / size >= LATEST then return LATEST, wide(0) end
    for _ = 1, 2 do
      local step = floor(rough(rest) / size)
      quotient, rest = quotient + step, multiply_add(-step, divisor, rest)
    end
    if rough(rest) < 0 then return quotient - 1, multiply_add(1, divisor, rest) end
    local less = multiply_add(-1, divisor, rest)
    if rough(less) >= 0 then return quotient + 1, less end
    return quotient, rest
  end
  local function divide_up(dividend, divisor)
    local quotient, rest = divide(dividend, divisor)
    return quotient + (rough(rest) > 0 and 1 or 0)
  end
  return multiply_add, divide, divide_up
end

local function calls_that_fit(room, rule, times)
  return rule.cost == 0 and times or max(0, min(times, floor(room / rule.cost)))
end

-- Each policy below is `function(rule, key, verb, times)`. It returns how many of `times` equal
-- calls fit, and its part of the reply; or nothing, if the state is unreadable.

-- The token bucket. It is full at `full` microseconds plus `ticks` of 1/count nanoseconds.

local function carried(full, ticks, rule)
  local carry = floor(ticks / rule.ticks_per_us)
  return full + carry, ticks - carry * rule.ticks_per_us
end

-- The units in use at the last write, coming back at this rule's rate from then on.
local function at_new_rate(rule, period, period_ns, count, full, ticks, written)
  local multiply_add, divide, divide_up = wide_arithmetic()
  local backlog = multiply_add(max(full - written, 0), count * 1000, ticks)
  local old_period = multiply_add(period, 1000, period_ns)
  local scaled = multiply_add(backlog, multiply_add(rule.period, 1000, rule.period_ns), 0)
  local whole, rest = divide(scaled, multiply_add(old_period, rule.ticks_per_us, 0))
  return carried(min(written + whole, LATEST), divide_up(rest, old_period), rule)
end

local function settled_bucket(rule, full, ticks)
  if rule.actual > rule.cost then
    return carried(min(full + rule.price, LATEST), ticks + rule.price_ticks, rule)
  end
  local since, since_ticks = carried(now - rule.at, (now_ns - rule.at_ns) * rule.count, rule)
  if since < 0 then since, since_ticks = 0, 0 end
  local refund, refund_ticks = carried(rule.price - since, rule.price_ticks - since_ticks, rule)
  if refund < 0 then return full, ticks end
  full, ticks = carried(full - refund, ticks - refund_ticks, rule)
  if full < 0 then return 0, 0 end
  return full, ticks
end

local function token_bucket(rule, key, verb, times)
  local stored, now_ticks = states[key], now_ns * rule.count
  local full, ticks, written, changed = 0, 0, now, false
  if stored then
    if #stored ~= 35 then return end
    local version, period, period_ns, count
    version, period, period_ns, count, full, ticks, written = unpack_bytes(BUCKET, stored)
    if version ~= VERSION or max(full, written) > LATEST + 2 or ticks >= count * 1000 then return end
    if count ~= rule.count or period ~= rule.period or period_ns ~= rule.period_ns then
      if period == 0 then return end
      full, ticks = at_new_rate(rule, period, period_ns, count, full, ticks, written)
      changed = true
    end
    if written < now then written = now end
  end
  if full < now or (full == now and ticks < now_ticks) then full, ticks = now, now_ticks end

  local seen, seen_ticks, fitting = full, ticks, 0
  if verb == SETTLE then
    full, ticks = settled_bucket(rule, full, ticks)
    changed = true
  elseif rule.cost == 0 then
    fitting = times
  else
    local latest, latest_ticks, per_us = rule.latest, rule.latest_ticks, rule.ticks_per_us
    if times > 1 and per_us < 2 ^ 44 then -- mostly all of them fit, and these products are exact
      local last, last_ticks =
        carried(full + (times - 1) * rule.price, ticks + (times - 1) * rule.price_ticks, rule)
      if last < latest then full, ticks, fitting = last, last_ticks, times - 1 end
    end
    while fitting < times and (full < latest or (full == latest and ticks <= latest_ticks)) do
      fitting = fitting + 1
      if verb == PEEK then break end
      full, ticks, changed = full + rule.price, ticks + rule.price_ticks, true
      if ticks >= per_us then full, ticks = full + 1, ticks - per_us end
    end
  end
  if changed then
    states[key] = pack(BUCKET, VERSION, rule.period, rule.period_ns, rule.count, full, ticks, written)
    expiries[key] = full + 1
  end
  return fitting, pack('<BI7I7', fitting, seen, seen_ticks)
end

-- The fixed and the sliding window. A window is known by its index since the Unix epoch.

local function index_now(rule)
  if rule.period_ns == 0 then return (now - math.fmod(now, rule.period)) / rule.period end
  local multiply_add, divide = wide_arithmetic()
  return (divide(multiply_add(now, 1000, now_ns), multiply_add(rule.period, 1000, rule.period_ns)))
end

-- What the previous window's use still weighs, in whole units, rounded up.
local function faded(rule, previous)
  if rule.period_ns == 0 then
    local weight = previous * ((rule.period - math.fmod(now, rule.period)) * 1000 - now_ns)
    local units = weight / (rule.period * 1000)
    if weight < 2 ^ 52 or math.abs(units - floor(units + 0.5)) > units * 1e-14 then
      return ceil(units)
    end
  end
  local multiply_add, _, divide_up = wide_arithmetic()
  local period = multiply_add(rule.period, 1000, rule.period_ns)
  local overlap = multiply_add(rule.index + 1, period, multiply_add(-now, 1000, -now_ns))
  return divide_up(multiply_add(previous, overlap, 0), period)
end

local function window(rule, key, verb, times)
  rule.index = rule.index or index_now(rule)
  local stored, length, slides = states[key], rule.length, rule.kind == SLIDING_WINDOW
  local period, period_ns, opened, written = rule.period, rule.period_ns, rule.index, now
  local index, current, previous, foreign, overlap = opened, 0, 0, false, 0
  if stored then
    if #stored ~= 37 or byte(stored) ~= VERSION then return end
    local _
    _, period, period_ns, opened, written, current, previous = unpack_bytes(WINDOW, stored)
    local opened_at = opened * (period + period_ns / 1000)
    if period == 0 or max(opened_at, written) > YEAR_2250 or max(current, previous) > DEEPEST_DEBT then
      return
    end
    index, foreign = opened, period ~= rule.period or period_ns ~= rule.period_ns
    if foreign then
      -- Another period opened this window. It ends at the first of this rule's edges that is after
      -- the last charge and a whole period, of either rule, after the opening.
      local other = period + period_ns / 1000
      index = max(ceil((opened_at + min(other, length)) / length) - 1, floor(written / length))
      overlap = max(0, min(1, opened + 1 - now / other))
    end
    if index < rule.index then
      previous, current = slides and index + 1 == rule.index and current or 0, 0
      period, period_ns, opened, index = rule.period, rule.period_ns, rule.index, rule.index
      foreign = false
    end
  end

  local seen, seen_previous, fitting, changed = current, previous, 0, foreign
  if foreign then seen, seen_previous = current + ceil(previous * overlap), 0 end
  if verb == SETTLE then
    local function settled(used) return min(max(used - rule.cost, 0) + rule.actual, DEEPEST_DEBT) end
    local counts_now = foreign and rule.at >= opened * (period + period_ns / 1000)
    if counts_now or (not foreign and rule.at_index >= index) then
      current, changed = settled(current), true
    elseif slides and not foreign and rule.at_index + 1 == index then
      previous, changed = settled(previous), true
    end
  else
    local fades = seen_previous > 0 and index == rule.index
    local used = seen + (fades and faded(rule, previous) or seen_previous)
    fitting = calls_that_fit(rule.count - used, rule, times)
    if verb == ACQUIRE and fitting * rule.cost > 0 then
      current, written, changed = current + fitting * rule.cost, max(written, now), true
    end
  end
  if changed then
    states[key] = pack(WINDOW, VERSION, period, period_ns, opened, written, current, previous)
    local windows = current > 0 and (slides and 2 or 1) or (previous > 0 and 1 or 0)
    expiries[key] = (index + windows) * length + 1
  end
  return fitting, pack('<BI7I7I7', fitting, index, seen, seen_previous)
end

-- The sliding log: a list of calls, each with the running total of costs, modulo 2^52.

local function make_sliding_log()
  local TOTALS, MOST_ENTRIES = 2 ^ 52, 2 ^ 20
  local damaged

  local function entry_at(name, index)
    local raw = redis.pcall('LINDEX', name, index)
    if not raw then return nil end
    if type(raw) == 'string' and #raw == 24 then
      local version, at, ns, cost, total = unpack_bytes(ENTRY, raw)
      if version == VERSION and at < YEAR_2250 and ns < 1000 and max(cost, total) < TOTALS then
        return { at = at, ns = ns, cost = cost, total = total, raw = raw }
      end
    end
    damaged = true
  end

  local function packed(at, ns, cost, total) return pack(ENTRY, VERSION, at, ns, cost, total % TOTALS) end
  local function nanoseconds_after(entry, at, ns) return (at - entry.at) * 1000 + (ns - entry.ns) end

  local function expired(entry, rule, at, ns)
    return nanoseconds_after(entry, at - rule.period, ns - rule.period_ns) >= 0
  end

  -- The first entry from `low` on that `holds`, and its index. The answer is mostly at the front.
  local function first_where(name, low, holds)
    local step, high, found = 1, nil, nil
    while low ~= high do
      local index = high and floor((low + high) / 2) or low + step - 1
      local entry = entry_at(name, index)
      if not entry or holds(entry) then high, found = index, entry else low = index + 1 end
      step = step * 2
    end
    return found, low
  end

  local function expire(rule, name, newest_at)
    call('PEXPIREAT', name, expiry(newest_at + rule.length + 2))
  end

  local function append(rule, name, newest, cost)
    local at, total = now, (newest and newest.total or 0) + cost
    if newest and nanoseconds_after(newest, now, now_ns) <= 0 then
      at = newest.at
      call('LSET', name, '-1', packed(at, newest.ns, newest.cost + cost, total))
    elseif call('RPUSH', name, packed(at, now_ns, cost, total)) > MOST_ENTRIES then
      -- Dated a little later, it takes in the calls that follow.
      at = at + ceil(2 * rule.length / MOST_ENTRIES)
      call('LSET', name, '-1', packed(at, now_ns, cost, total))
    end
    expire(rule, name, at)
  end

  local function settle(rule, name, newest, used)
    local charge, change = { at = rule.at, ns = rule.at_ns }, rule.actual - rule.cost
    if expired(charge, rule, now, now_ns) or (change > 0 and used >= TOTALS / 2) then return end
    local later, entry = {}, newest
    while entry and nanoseconds_after(entry, charge.at, charge.ns) < 0 do
      later[#later + 1] = entry
      entry = entry_at(name, -1 - #later)
    end
    local logged = entry and nanoseconds_after(entry, charge.at, charge.ns) == 0 and entry.cost or 0
    if damaged or (change < 0 and logged < rule.cost) then return end

    local following = later[#later]
    local total = following and following.total - following.cost or entry and entry.total or 0
    local amended = packed(charge.at, charge.ns, logged + change, total + change)
    if logged + change == 0 then
      call('LREM', name, '-1', entry.raw)
    elseif logged > 0 then
      call('LSET', name, -1 - #later, amended)
    elseif following then
      call('LINSERT', name, 'BEFORE', following.raw, amended)
    else
      call('RPUSH', name, amended)
    end
    for i, each in ipairs(later) do
      call('LSET', name, -i, packed(each.at, each.ns, each.cost, each.total + change))
    end
    newest = entry_at(name, '-1')
    if newest then expire(rule, name, newest.at) end
  end

  return function(rule, key, verb, times)
    local name = KEYS[key]
    damaged = false
    local newest, used, first, first_index = entry_at(name, '-1'), 0, nil, -1
    if newest and not expired(newest, rule, now, now_ns) then
      first, first_index = first_where(name, 0, function(entry)
        return not expired(entry, rule, now, now_ns)
      end)
    end
    if damaged then return end
    if first then used = (newest.total - first.total + first.cost) % TOTALS end

    local fitting = calls_that_fit(rule.count - used, rule, times)
    local charged = verb == ACQUIRE and fitting * rule.cost or 0
    -- A refusal lasts until `last` has left the window, with `behind` units still in it.
    local seen = newest or { at = 0, ns = 0 }
    local last, spare = seen, rule.count - rule.cost - charged
    local function behind(entry) return first and (newest.total - entry.total) % TOTALS or 0 end
    if first and fitting < times and spare >= 0 then
      last = behind(first) <= spare and first
        or first_where(name, first_index + 1, function(entry) return behind(entry) <= spare end)
    end
    if damaged or not last or behind(last) > used then return end

    if verb == SETTLE then
      settle(rule, name, newest, used)
    elseif charged > 0 then
      append(rule, name, newest, charged)
      if newest and first_index ~= 0 then call('LTRIM', name, first_index, '-1') end
    elseif first and call('PTTL', name) + 2 < (newest.at + rule.length - now) / 1000 then
      expire(rule, name, newest.at) -- the period has grown
    end
    return fitting, pack('<BI7I7HI7I7H', fitting, used - behind(last), last.at, last.ns, behind(last),
      seen.at, seen.ns)
  end
end

-- The batch.

local operations, packed_rules, kinds = ARGV[1], ARGV[2], ARGV[3]
local policies = { token_bucket, false, window, window } -- in the order of any_policy::kinds

local rules, next_rule = {}, 1
while next_rule <= #packed_rules do
  local kind, count, period, period_ns, cost, price, price_ticks, spare, spare_ticks, actual, at,
    at_ns, at_index, after = unpack_bytes('<ddddddddddddd', packed_rules, next_rule)
  if kind == SLIDING_LOG and not policies[kind] then policies[kind] = make_sliding_log() end
  local rule = {
    kind = kind, apply = policies[kind], count = count, period = period, period_ns = period_ns,
    cost = cost, length = period + period_ns / 1000, index = false, ticks_per_us = count * 1000,
    price = price, price_ticks = price_ticks, latest = 0, latest_ticks = 0,
  }
  if rule.apply == token_bucket then -- a call fits if the bucket is full by `latest`
    rule.latest, rule.latest_ticks = carried(now + spare, now_ns * count + spare_ticks, rule)
  end
  if actual >= 0 then rule.actual, rule.at, rule.at_ns, rule.at_index = actual, at, at_ns, at_index end
  rules[#rules + 1], next_rule = rule, after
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
  local verb, times, claims, key, rule = byte(operations, position, position + 4)
  if verb > SETTLE then -- reset
    call('DEL', KEYS[key])
    states[key], expiries[key] = false, nil
  elseif claims == 1 then
    rule = rules[rule]
    local _, part = rule.apply(rule, key, verb, times)
    parts = parts + 1
    reply[parts] = part or UNREADABLE
  else -- all or nothing: check each, then charge each
    local all_fit = verb == ACQUIRE
    for at = position + 3, position + 1 + 2 * claims, 2 do
      key, rule = byte(operations, at, at + 1)
      local fitting, part = rules[rule].apply(rules[rule], key, PEEK, 1)
      parts, all_fit = parts + 1, all_fit and fitting == 1
      reply[parts] = part or UNREADABLE
    end
    for at = position + 3, all_fit and position + 1 + 2 * claims or 0, 2 do
      key, rule = byte(operations, at, at + 1)
      rules[rule].apply(rules[rule], key, ACQUIRE, 1)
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
