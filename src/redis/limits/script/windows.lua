-- The fixed and the sliding window. A window is known by its index since the Unix epoch.

local function make_windows()
  local function index_now(terms)
    if terms.period_ns == 0 then return (now - math.fmod(now, terms.period)) / terms.period end
    local multiply_add, divide = wide_arithmetic()
    local period = multiply_add(terms.period, 1000, terms.period_ns)
    return (divide(multiply_add(now, 1000, now_ns), period))
  end

  -- What the previous window's use still weighs, in whole units, rounded up.
  local function faded(terms, previous)
    if terms.period_ns == 0 then
      local weight = previous * ((terms.period - math.fmod(now, terms.period)) * 1000 - now_ns)
      local units = weight / (terms.period * 1000)
      if weight < 2 ^ 52 or math.abs(units - floor(units + 0.5)) > units * 1e-14 then
        return ceil(units)
      end
    end
    local multiply_add, _, divide_up = wide_arithmetic()
    local period = multiply_add(terms.period, 1000, terms.period_ns)
    local overlap = multiply_add(terms.index + 1, period, multiply_add(-now, 1000, -now_ns))
    return divide_up(multiply_add(previous, overlap, 0), period)
  end

  -- The window in which a refused call will fit, with its use and the previous one's by then.
  -- Until a booked window begins, calls are counted in that one too. In a sliding window the
  -- previous use keeps them out, but a fixed one can be booked only whole.
  local function booked_window(terms, current, previous)
    local index, count, cost = terms.index, terms.count, terms.cost
    if terms.kind ~= SLIDING_WINDOW then
      if cost < count then return end
      index, current, previous = index + 1, cost, 0
    elseif current + cost < count then
      current = current + cost
    elseif cost < count or current == 0 then
      index, current, previous = index + 1, cost, current
    else
      index, current, previous = index + 2, cost, 0
    end
    local still_fading = previous > 0 and min(1, (count - current) / previous) or 1
    if can_book(terms, (index + 1 - still_fading) * terms.length) then
      return index, current, previous
    end
  end

  local function window_use(stored, kind)
    if #stored ~= 37 or byte(stored) ~= VERSION then return end
    local _, period, period_ns, opened, written, current, previous = unpack_bytes(WINDOW, stored)
    local length = period + period_ns / 1000
    local overlap = max(0, min(1, opened + 1 - written / length))
    local windows = kind == SLIDING_WINDOW and current > 0 and 2 or 1
    local rested_at = ceil((opened + windows) * length)
    return { current + previous * overlap, 0, written, rested_at, kind, length }
  end

  local function window(terms, key, verb, times, afresh)
    terms.index = terms.index or index_now(terms)
    local stored, length = not afresh and states[key], terms.length
    local slides, changed = terms.kind == SLIDING_WINDOW, false
    local index, written, current, previous = terms.index, now, 0, 0
    if stored then
      if #stored ~= 37 or byte(stored) ~= VERSION then return end
      local _, period, period_ns
      _, period, period_ns, index, written, current, previous = unpack_bytes(WINDOW, stored)
      local its_length = period + period_ns / 1000
      if period == 0 or max(index * its_length, written) > YEAR_2250 then return end
      if max(current, previous) > DEEPEST_DEBT then return end
      if period ~= terms.period or period_ns ~= terms.period_ns then
        local use = window_use(stored, terms.kind)
        if terms.is_brought or its_length > length then return nil, nil, use end
        -- The limiter's own period has grown, and what is in use counts in its window.
        changed = use[4] > now
        index, current, previous = terms.index, changed and ceil(use[1]) or 0, 0
      elseif index < terms.index then
        previous, current = slides and index + 1 == terms.index and current or 0, 0
        index = terms.index
      end
    end

    local seen, seen_previous, opened, fitting, room = current, previous, index, 0, nil
    if verb == SETTLE then
      local function settled(used)
        return min(max(used - terms.cost, 0) + terms.actual, DEEPEST_DEBT)
      end
      local at_index = terms.at_index or index
      if at_index >= index then
        current, changed = settled(current), true
      elseif slides and at_index + 1 == index then
        -- Ahead of a booked window, a refund would make room in the wrong one.
        if index == terms.index or terms.actual > terms.cost then previous = settled(previous) end
        changed = true
      end
    else
      local fades = previous > 0 and index == terms.index
      room = terms.count - current - (fades and faded(terms, previous) or previous)
      fitting = calls_that_fit(room, terms, times)
      if verb ~= PEEK and fitting * terms.cost > 0 then
        current, changed = current + fitting * terms.cost, true
      elseif verb == BOOK and fitting == 0 and index == terms.index then
        local booked, its_use, its_previous = booked_window(terms, current, previous)
        if booked then
          opened, current, previous, fitting = booked, its_use, its_previous, BOOKED
          written, changed = max(written, ceil(opened * length)), true
        end
      end
    end
    if changed then
      states[key] = pack(WINDOW, VERSION, terms.period, terms.period_ns, opened, max(written, now),
        current, previous)
      local windows = current > 0 and (slides and 2 or 1) or (previous > 0 and 1 or 0)
      expiries[key] = (opened + windows) * length + 1
    end
    return fitting, pack('<BI7I7I7', fitting, index, seen, seen_previous), room
  end

  return window, window_use
end
