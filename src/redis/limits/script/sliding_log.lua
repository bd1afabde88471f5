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
      if #later == MOST_REWRITTEN then -- too far back to amend without holding Redis up
        return change > 0 and append(rule, name, newest, change)
      end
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
    return fitting, pack('<BI7I7HI7I7H', fitting, used - behind(last), last.at, last.ns,
      behind(last), seen.at, seen.ns)
  end
end
