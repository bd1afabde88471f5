-- The sliding log: a list of calls, each with the running total of costs, modulo 2^52.

local function make_sliding_log()
  local TOTALS, MOST_ENTRIES, MOST_REWRITTEN = 2 ^ 52, 2 ^ 20, 1000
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

  local function settle(terms, name, newest, used)
    local charge, change = { at = terms.at, ns = terms.at_ns }, terms.actual - terms.cost
    if expired(charge, terms, now, now_ns) or (change > 0 and used >= TOTALS / 2) then return end
    local later, entry = {}, newest
    while entry and nanoseconds_after(entry, charge.at, charge.ns) < 0 do
      if #later == MOST_REWRITTEN then -- too far back to amend without holding Redis up
        return change > 0 and append(terms, name, newest, change, now, now_ns)
      end
      later[#later + 1] = entry
      entry = entry_at(name, -1 - #later)
    end
    local logged = entry and nanoseconds_after(entry, charge.at, charge.ns) == 0 and entry.cost or 0
    if damaged or (change < 0 and logged < terms.cost) then return end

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
    if newest then expire(terms, name, newest.at) end
  end

  return function(terms, key, verb, times)
    local name = KEYS[key]
    damaged = false
    local newest, used, first, first_index = entry_at(name, '-1'), 0, nil, -1
    if newest and not expired(newest, terms, now, now_ns) then
      first, first_index = first_where(name, 0, function(entry)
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
      settle(terms, name, newest, used)
    elseif verb == BOOK and fitting == 0 and can_book(terms, last.at + terms.period) then
      local ns = last.ns + terms.period_ns
      append(terms, name, newest, terms.cost, last.at + terms.period + floor(ns / 1000), ns % 1000)
      fitting = BOOKED
    elseif verb ~= PEEK and charged > 0 then
      append(terms, name, newest, charged, now, now_ns)
      if newest and first_index ~= 0 then call('LTRIM', name, first_index, '-1') end
    elseif first and call('PTTL', name) + 2 < (newest.at + terms.length - now) / 1000 then
      expire(terms, name, newest.at) -- the period has grown
    end
    return fitting, pack('<BI7I7HI7I7H', fitting, used - behind(last), last.at, last.ns,
      behind(last), seen.at, seen.ns)
  end
end
