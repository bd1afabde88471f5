-- The sliding log: a list of calls, each with the running total of costs, modulo 2^52.

local function make_sliding_log()
  local TOTALS, MOST_ENTRIES, MOST_REWRITTEN = 2 ^ 52, 2 ^ 20, 2 ^ 14
  local damaged

  local function entry_at(name, index)
    local raw = redis.pcall('LINDEX', name, index)
    if not raw then return nil end
    if type(raw) == 'string' and #raw == 24 then
      local version, at, ns, cost, total = unpack_bytes(ENTRY, raw)
      if version == VERSION and at < YEAR_2250 and ns < 1000 and max(cost, total) < TOTALS then
        return { at = at, ns = ns, cost = cost, total = total }
      end
    end
    damaged = true
  end

  local function packed(at, ns, cost, total)
    return pack(ENTRY, VERSION, at, ns, cost, total % TOTALS)
  end

  local function nanoseconds_after(entry, at, ns)
    return (at - entry.at) * 1000 + (ns - entry.ns)
  end

  local function expired(entry, terms, at, ns)
    return nanoseconds_after(entry, at - terms.period, ns - terms.period_ns) >= 0
  end

  -- The first entry from `low` on that `holds`, and its index. The answer is mostly at the front.
  -- `backwards`, it counts from the newest.
  local function first_where(name, low, holds, backwards)
    local step, high, found = 1, nil, nil
    while low ~= high do
      local index = high and floor((low + high) / 2) or low + step - 1
      local entry = entry_at(name, backwards and -1 - index or index)
      if not entry or holds(entry) then high, found = index, entry else low = index + 1 end
      step = step * 2
    end
    return found, low
  end

  local function expire(terms, name, newest_at)
    call('PEXPIREAT', name, expiry(newest_at + terms.length + 2))
  end

  local function append(terms, name, newest, cost, at, ns)
    local total = (newest and newest.total or 0) + cost
    if newest and nanoseconds_after(newest, at, ns) <= 0 then
      at = newest.at
      call('LSET', name, '-1', packed(at, newest.ns, newest.cost + cost, total))
    elseif call('RPUSH', name, packed(at, ns, cost, total)) > MOST_ENTRIES then
      -- Dated a little later, it takes in the calls that follow.
      at = at + ceil(2 * terms.length / MOST_ENTRIES)
      call('LSET', name, '-1', packed(at, ns, cost, total))
    end
    expire(terms, name, at)
  end

  -- A log does not name its period, but it expires one period after its newest entry.
  local function period_kept(name, newest)
    local left_ms = call('PTTL', name)
    return left_ms >= 0 and (left_ms - expiry_shift_ms) * 1000 + real_time - newest.at
  end

  local function use_in(name, newest, length)
    local oldest = entry_at(name, 0)
    if damaged then return end
    length = ceil((length - 2500) / 10000) * 10000 -- so that each reading gives the same
    local used = (newest.total - oldest.total + oldest.cost) % TOTALS
    return { used, 0, newest.at, newest.at + length, SLIDING_LOG, length }
  end

  -- Pushes raw entries, a thousand at a time, since a call takes only so many arguments.
  local function push_all(name, raws)
    for first = 1, #raws, 1000 do
      call('RPUSH', name, unpack(raws, first, min(first + 999, #raws)))
    end
  end

  -- Too far back to amend without holding Redis up, a refund comes off the oldest calls.
  local function refund_oldest(name, units)
    local oldest = entry_at(name, 0)
    local base = oldest.total - oldest.cost
    local entry, index = first_where(name, 0, function(each)
      return (each.total - base) % TOTALS > units
    end)
    if damaged or not entry then return end
    call('LSET', name, index, packed(entry.at, entry.ns, (entry.total - base) % TOTALS - units,
      entry.total))
    call('LTRIM', name, index, '-1')
  end

  local function settle(terms, name, newest, used)
    local charge, change = { at = terms.at, ns = terms.at_ns }, terms.actual - terms.cost
    if expired(charge, terms, now, now_ns) or (change > 0 and used >= TOTALS / 2) then return end
    if not terms.at_index then return append(terms, name, newest, change, now, now_ns) end
    local entry, later = first_where(name, 0, function(each)
      return nanoseconds_after(each, charge.at, charge.ns) >= 0
    end, true)
    local logged = entry and nanoseconds_after(entry, charge.at, charge.ns) == 0 and entry.cost or 0
    if damaged or (change < 0 and logged < terms.cost) then return end
    if later > MOST_REWRITTEN then
      if change > 0 then return append(terms, name, newest, change, now, now_ns) end
      return refund_oldest(name, -change)
    end

    -- The running totals of all later entries change too.
    local raws, total = {}, entry and entry.total or nil
    local rest = later > 0 and call('LRANGE', name, -later, '-1') or {}
    for i, raw in ipairs(rest) do
      if #raw ~= 24 then return end
      local _, at, ns, cost, its_total = unpack_bytes(ENTRY, raw)
      total, rest[i] = total or its_total - cost, packed(at, ns, cost, its_total + change)
    end
    if logged + change > 0 then
      raws[1] = packed(charge.at, charge.ns, logged + change, (total or 0) + change)
    end
    call('LTRIM', name, 0, -1 - later - min(logged, 1))
    push_all(name, raws)
    push_all(name, rest)
    newest = entry_at(name, '-1')
    if newest then expire(terms, name, newest.at) end
  end

  local function use_of(key)
    damaged = false
    local newest = entry_at(KEYS[key], '-1')
    if newest then return use_in(KEYS[key], newest, period_kept(KEYS[key], newest) or 0) end
  end

  local function log(terms, key, verb, times, afresh)
    local name = KEYS[key]
    damaged = false
    local newest, used, first, first_index = not afresh and entry_at(name, '-1'), 0, nil, -1
    local begins = not newest and not damaged and verb == ACQUIRE and times == 1
    if begins and terms.first_part then -- as for the last key without a log
      call('RPUSH', name, terms.first_entry)
      expire(terms, name, now)
      return 1, terms.first_part
    end
    local kept = newest and period_kept(name, newest) or terms.length
    if kept > terms.length + 5000 or (terms.is_brought and kept < terms.length * 0.9 - 50000) then
      return nil, nil, use_in(name, newest, kept)
    end
    if newest and not expired(newest, terms, now, now_ns) then
      first, first_index = entry_at(name, '0'), 0
    end
    if first and expired(first, terms, now, now_ns) then
      first, first_index = first_where(name, 1, function(entry)
        return not expired(entry, terms, now, now_ns)
      end)
    end
    if damaged then return end
    if first then used = (newest.total - first.total + first.cost) % TOTALS end

    local fitting = calls_that_fit(terms.count - used, terms, times)
    local charged = fitting * terms.cost
    -- One more call would have to wait until `last` has left the window, with `behind` units in it.
    local seen = newest or { at = 0, ns = 0 }
    local last, spare = seen, terms.count - terms.cost - charged
    local function behind(entry) return first and (newest.total - entry.total) % TOTALS or 0 end
    if first and spare >= 0 and used > spare then
      last = behind(first) <= spare and first
        or first_where(name, first_index + 1, function(entry) return behind(entry) <= spare end)
    end
    if damaged or not last or behind(last) > used then return end

    if verb == SETTLE then
      if first and first_index > 0 then call('LTRIM', name, first_index, '-1') end
      if newest and not first then call('DEL', name) end
      settle(terms, name, first and newest, used)
    elseif verb == BOOK and fitting == 0 and can_book(terms, last.at + terms.period) then
      local ns = last.ns + terms.period_ns
      append(terms, name, newest, terms.cost, last.at + terms.period + floor(ns / 1000), ns % 1000)
      fitting = BOOKED
    elseif verb ~= PEEK and charged > 0 then
      append(terms, name, newest, charged, now, now_ns)
      if newest and first_index ~= 0 then call('LTRIM', name, first_index, '-1') end
    elseif first and kept < terms.length - 2000 and not terms.is_brought then
      expire(terms, name, newest.at) -- the period has grown
    end
    local part = pack('<BI7I7HI7I7H', fitting, used - behind(last), last.at, last.ns, behind(last),
      seen.at, seen.ns)
    if begins and charged > 0 then
      terms.first_part, terms.first_entry = part, packed(now, now_ns, charged, charged)
    end
    return fitting, part, terms.count - used
  end

  return log, use_of
end
