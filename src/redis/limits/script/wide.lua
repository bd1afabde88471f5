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
