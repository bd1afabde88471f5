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
    if period == 0 or max(opened_at, written) > YEAR_2250 then return end
    if max(current, previous) > DEEPEST_DEBT then return end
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
    local function settled(used)
      return min(max(used - rule.cost, 0) + rule.actual, DEEPEST_DEBT)
    end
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
