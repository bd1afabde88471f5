-- What lies beside a key's state: a hold, and *carried use* from policies of another shape, as in
-- src/keys/carried_use.hpp. The verbs that no policy knows are made here of those that it does.
--
-- A *use* is { units, the rate at which they come back by themselves, when they were written, when
-- all are back, the kind, the period }. Times are in microseconds.
--
-- The *head* of the notes has the hold, and when the last lease ends whose rest may go back. After
-- a reset or a lowering, it also has how much of the earlier charges may still be refunded.

local function make_notes(policy_for)
  local HEAD, USE, MOST_USES, ANY_KIND = '<BI7I7I7I7', '<dddddd', 3, -1
  local UNITS, RATE, WRITTEN, UNTIL, KIND, PERIOD = 1, 2, 3, 4, 5, 6
  local FOR_GIVING_BACK = 2e6 -- after a lease's end

  local function read(key)
    local stored, uses = states[key], {}
    local head = { held_until = 0, leased_until = 0, lowered_at = 0, refundable = 0 }
    if not stored then return head, uses end
    if #stored % 48 ~= 29 or byte(stored) ~= VERSION then return end
    for at = 30, #stored, 48 do
      local use = { unpack_bytes(USE, stored, at) }
      for field = UNITS, PERIOD do
        if not (use[field] >= ANY_KIND and use[field] <= LATEST + 2) then return end
      end
      if use[UNTIL] > now then uses[#uses + 1] = use end
    end
    local _
    _, head.held_until, head.leased_until, head.lowered_at, head.refundable =
      unpack_bytes(HEAD, stored)
    if max(head.held_until, head.leased_until) <= YEAR_2250 then return head, uses end
  end

  local function may_get_back(head)
    return head.leased_until > 0 and head.leased_until + FOR_GIVING_BACK > now
  end

  local function write(key, head, uses)
    if not KEYS[key] then return end -- its slot is moving, so it could not come along
    local parts =
      { pack(HEAD, VERSION, head.held_until, head.leased_until, head.lowered_at, head.refundable) }
    local last = head.held_until
    if may_get_back(head) then last = max(last, head.leased_until + FOR_GIVING_BACK) end
    for i, use in ipairs(uses) do
      parts[i + 1], last = pack(USE, unpack(use, 1, 6)), max(last, use[UNTIL])
    end
    if last > now then
      states[key], expiries[key] = table.concat(parts), last
    elseif states[key] then
      delete(key)
    end
  end

  -- A log's period is known only roughly.
  local function has_shape(use, kind, period)
    local tolerance = kind == SLIDING_LOG and 10000 or 0
    return use[KIND] == kind and math.abs(use[PERIOD] - period) <= tolerance
  end

  local function add(uses, more)
    if more[UNTIL] <= now or more[UNITS] <= 0 then return end
    local place, soonest
    for i, use in ipairs(uses) do
      if has_shape(use, more[KIND], more[PERIOD]) then place = i end
      if not soonest or use[UNTIL] < uses[soonest][UNTIL] then soonest = i end
    end
    if not place and #uses < MOST_USES then return table.insert(uses, more) end
    if not place then place, more[KIND] = soonest, ANY_KIND end
    local old = uses[place]
    local come_back = old[RATE] * max(more[WRITTEN] - old[WRITTEN], 0)
    more[UNITS] = more[UNITS] + max(old[UNITS] - come_back, 0)
    more[RATE] = min(more[RATE], old[RATE])
    more[UNTIL] = more[RATE] > 0 and min(ceil(more[WRITTEN] + more[UNITS] / more[RATE]), YEAR_2250)
      or max(more[UNTIL], old[UNTIL])
    uses[place] = more
  end

  local function rounded_up(number) return ceil(number * (1 - 1e-15) - 1e-9) end

  -- The units that `terms` sees, and a function for the wait until they are so many fewer.
  local function seen_by(terms, uses)
    local total, units, speeds = 0, {}, {}
    for i, use in ipairs(uses) do
      local is_shorter = terms.length < use[PERIOD] and not has_shape(use, use[KIND], terms.length)
      local is_early = use[KIND] ~= ANY_KIND
        and (use[RATE] > 0 or terms.kind == TOKEN_BUCKET or is_shorter)
      speeds[i] = is_early and max(use[RATE], terms.count / terms.length) or use[RATE]
      local left = use[UNITS] * (1 - 1e-15) - speeds[i] * max(now - use[WRITTEN], 0)
      units[i] = min(max(rounded_up(left), 0), DEEPEST_DEBT)
      total = total + units[i]
    end
    local function falls_to(i, level)
      if speeds[i] == 0 then return uses[i][UNTIL] end
      local span = rounded_up((uses[i][UNITS] - level) / speeds[i])
      return min(uses[i][UNTIL], uses[i][WRITTEN] + span)
    end
    return total, function(lost)
      local all_gone, by_one = now, LATEST
      for i = 1, #uses do
        if units[i] > 0 then all_gone = max(all_gone, falls_to(i, 0)) end
        if units[i] >= max(lost, 1) then by_one = min(by_one, falls_to(i, units[i] - lost)) end
      end
      return max(ceil(min(all_gone, by_one, YEAR_2250) - now), 0)
    end
  end

  local function copy_of(terms)
    local copy = {}
    for name, value in pairs(terms) do copy[name] = value end
    return copy
  end

  local function time_for(units, terms)
    local ticks = units * (terms.period * 1000 + terms.period_ns)
    if ticks < 2 ^ 53 then
      local rest = math.fmod(ticks, terms.ticks_per_us)
      return (ticks - rest) / terms.ticks_per_us, rest
    end
    local multiply_add, divide = wide_arithmetic()
    local period = multiply_add(terms.period, 1000, terms.period_ns)
    local per_us = multiply_add(terms.ticks_per_us, 1, 0)
    local whole, rest = divide(multiply_add(units, period, 0), per_us)
    return whole, (divide(rest, multiply_add(1, 1, 0)))
  end

  local function at_cost(terms, cost)
    terms = copy_of(terms)
    terms.cost, terms.first_part = cost, nil
    if terms.kind == TOKEN_BUCKET then
      local spare, spare_ticks = time_for(terms.size - cost, terms)
      terms.price, terms.price_ticks = time_for(cost, terms)
      terms.latest, terms.latest_ticks =
        in_range(now + spare, now_ns * terms.count + spare_ticks, terms)
    end
    return terms
  end

  -- The excess of a settlement, as made now.
  local function as_charge(terms)
    terms = copy_of(terms)
    terms.cost, terms.actual, terms.at, terms.at_ns = 0, terms.actual - terms.cost, now, now_ns
    terms.at_index = nil
    return terms
  end

  local function other_kinds(terms, key)
    local keys = {}
    for kind = TOKEN_BUCKET, terms.mixes_kinds and CALENDAR or 0 do
      if kind ~= terms.kind then keys[key - terms.kind + kind] = kind end
    end
    return keys
  end

  local function use_at(key, kind)
    local _, use_of = policy_for(kind)
    if kind == SLIDING_LOG then return use_of(key) end
    return states[key] and use_of(states[key], kind)
  end

  local function amend(terms, key, verb, notes, head, uses)
    if verb == RESET then
      for other in pairs(other_kinds(terms, key)) do delete(other) end
      if key ~= notes and terms.kind ~= IN_FLIGHT then delete(key) end
      uses, head.lowered_at, head.refundable = {}, now, 0
    else
      head.held_until = verb == LIFT and 0 or max(head.held_until, terms.span_ends)
    end
    write(notes, head, uses)
    return 1, '\1'
  end

  return function(terms, key, verb, times)
    local notes, apply = key + terms.to_notes, terms.apply
    local head, uses = read(notes)
    if not uses then return end
    if verb >= RESET then return amend(terms, key, verb, notes, head, uses) end

    local displaced, noted_uses = {}, { unpack(uses) }
    local fitting, part, room = apply(terms, key, PEEK, 1)
    if not fitting then
      if not room then return end
      displaced[key] = true
      add(uses, room)
      fitting, part, room = apply(terms, key, PEEK, 1, true)
    end
    for other, kind in pairs(other_kinds(terms, key)) do
      local use = use_at(other, kind)
      if use then
        displaced[other] = true
        add(uses, use)
      end
    end
    local function write_state(its_terms, its_verb, its_times)
      if next(displaced) then
        for each in pairs(displaced) do delete(each) end
        write(notes, head, uses)
        displaced, noted_uses = {}, uses
      end
      return apply(its_terms, key, its_verb, its_times)
    end

    if verb == SETTLE and terms.actual < terms.cost and terms.kind ~= TOKEN_BUCKET
      and may_get_back(head) and head.lowered_at > 0 and terms.at <= head.lowered_at then
      local refund = min(terms.cost - terms.actual, head.refundable)
      terms, head.refundable = copy_of(terms), head.refundable - refund
      terms.actual = terms.cost - refund
      write(notes, head, noted_uses)
    end
    if verb == SETTLE and not displaced[key] then return apply(terms, key, SETTLE, 1) end
    if verb == SETTLE or verb == CHARGE then
      if terms.actual > terms.cost then write_state(as_charge(terms), SETTLE, 1) end
      return 1, verb == SETTLE and part or '\1'
    end

    local carried_units, wait_to_lose = 0, function() return 0 end
    if terms.kind ~= NO_STATE and terms.kind ~= IN_FLIGHT then
      carried_units, wait_to_lose = seen_by(terms, uses)
    end
    if terms.kind == TOKEN_BUCKET and room > 0 and (verb == LOWER or verb == UP_TO)
      and apply(at_cost(terms, room), key, PEEK, 1, displaced[key]) ~= 1 then
      room = room - 1
    end
    local is_held = head.held_until > now and verb ~= LOWER
    local free, cost = room - carried_units, terms.cost
    if verb == LOWER then cost = max(free - terms.actual, 0) end
    if verb == UP_TO then cost = min(terms.actual, max(is_held and 0 or free, 1)) end
    local allowed = is_held and 0 or times
    if carried_units > 0 and cost > 0 then allowed = max(0, min(allowed, floor(free / cost))) end

    if allowed == 0 then
      fitting = 0
    elseif verb == LOWER or verb == UP_TO then
      fitting = 1
      if cost > 0 then fitting, part = write_state(at_cost(terms, cost), ACQUIRE, 1) end
    elseif verb ~= PEEK and cost > 0 then
      local may_book = verb == BOOK and carried_units == 0
      fitting, part = write_state(terms, may_book and BOOK or ACQUIRE, allowed)
    end
    if verb == BAN and fitting == 0 and not is_held then
      head.held_until, is_held = terms.span_ends, true
      write(notes, head, noted_uses)
    elseif terms.leases and fitting > 0 then
      head.leased_until = max(head.leased_until, terms.span_ends)
      write(notes, head, noted_uses)
    elseif verb == LOWER and may_get_back(head) then
      head.lowered_at, head.refundable = now, min(max(terms.actual - free, 0), DEEPEST_DEBT)
      write(notes, head, noted_uses)
    end
    local needed = min(cost * (allowed + 1) - free, carried_units)
    return fitting, pack('<BBI7I7I7I7I7I7', NOTED, allowed, cost, min(carried_units, LATEST),
      wait_to_lose(needed), wait_to_lose(LATEST), is_held and head.held_until or 0,
      head.leased_until) .. part
  end
end
