-- The calendar quota. A window is known by its two edges, in days since the Unix epoch.

local function make_calendar()
  local DAY, QUOTA = 86400e6, '<BBI3I3I7I7'

  -- Counted in years that start in March, so that a leap day is the last of its year.
  local function month_around(today)
    local of_era = (today + 719468) % 146097
    local year = floor((of_era - floor(of_era / 1460) + floor(of_era / 36524)
      - floor(of_era / 146096)) / 365)
    local function days_before(its_year)
      return 365 * its_year + floor(its_year / 4) - floor(its_year / 100) + floor(its_year / 400)
    end
    local of_year = of_era - days_before(year)
    local month = floor((5 * of_year + 2) / 153)
    local days_in_year = days_before(year + 1) - days_before(year)
    local next_month = min(floor((153 * month + 155) / 5), days_in_year)
    return today - of_year + floor((153 * month + 2) / 5), today - of_year + next_month
  end

  local function window_now(days)
    local today = (now - math.fmod(now, DAY)) / DAY
    if days == 31 then return month_around(today) end
    local start = today - (today + 3) % days -- the epoch was a Thursday
    return max(start, 0), start + days
  end

  local function use_in(stored)
    if #stored ~= 22 or byte(stored) ~= VERSION then return end
    local _, days, start, finish, written, used = unpack_bytes(QUOTA, stored)
    if used > DEEPEST_DEBT or finish * DAY > YEAR_2250 or start >= finish then return end
    return { used, 0, written, finish * DAY, CALENDAR, days * DAY }, start
  end

  local function quota(terms, key, verb, times, afresh)
    local used, days = 0, terms.length / DAY
    local start, finish = window_now(days)
    if not afresh and states[key] then
      local use, its_start = use_in(states[key])
      if not use then return end
      if use[6] ~= terms.length then return nil, nil, use end
      if use[4] > now then used, start, finish = use[1], its_start, use[4] / DAY end
    end
    local seen, fitting = used, calls_that_fit(terms.count - used, terms, times)
    if verb == SETTLE and (not terms.at_index or terms.at >= start * DAY) then
      used = min(max(used - terms.cost, 0) + terms.actual, DEEPEST_DEBT)
    elseif verb == ACQUIRE or verb == BOOK then
      used = used + fitting * terms.cost
    end
    if used ~= seen then
      states[key] = pack(QUOTA, VERSION, days, start, finish, now, used)
      expiries[key] = finish * DAY + 1
    end
    return fitting, pack('<BI7I7', fitting, start, seen), terms.count - seen
  end

  return quota, use_in
end
