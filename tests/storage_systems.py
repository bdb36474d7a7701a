"""Simulated systems whose output depends on what they have stored.

Each generator takes a row count and a seed, which also draws the physical constants. It returns
(rows, inputs) and (rows,) arrays. The true inputs differ from the returned ones by noise.
"""

import numpy as np
from scipy.signal import lfilter


def _draw_red_noise(row_count, time_constant, rng):
    pole = np.exp(-1 / time_constant)
    return lfilter([np.sqrt(1 - pole**2)], [1, -pole], rng.normal(size=row_count))


def _draw_weather(row_count, rng):
    """Return daily precipitation, temperature and potential evaporation."""
    season = np.sin(2 * np.pi * np.arange(row_count) / 365.25 + rng.uniform(0, 2 * np.pi))
    temperature = rng.uniform(2, 6) + 9 * season + 3.5 * _draw_red_noise(row_count, 4, rng)
    wetness = _draw_red_noise(row_count, 1.5, rng) + 0.3 * _draw_red_noise(row_count, 150, rng)
    precipitation = 7 * np.maximum(wetness - 0.1, 0) ** 1.5
    return precipitation, temperature, np.maximum(temperature + 5, 0) * (1.5 + season) / 14


def _perturb_values(values, relative_std, rng):
    return values * np.exp(relative_std * _draw_red_noise(len(values), 2, rng))


def _compute_runoff(water, evaporation, rng):
    """Route water through a soil that saturates, and then a fast and a slow linear reservoir."""
    capacity, exponent, fast_rate, slow_rate = rng.uniform([80, 1, 0.1, 0.01], [300, 3, 0.4, 0.03])
    moisture = 0.6
    excess = np.empty(len(water))
    for t, inflow in enumerate(water):
        excess[t] = inflow * moisture**exponent
        moisture = min(moisture + (inflow - excess[t] - evaporation[t] * moisture) / capacity, 1)
    return sum(lfilter([rate], [1, rate - 1], excess) for rate in (fast_rate, slow_rate)) / 2


def make_snow(row_count, seed):
    """Return the runoff of a catchment with snow in five elevation zones."""
    rng = np.random.default_rng([seed, 0])
    precipitation, temperature, evaporation = _draw_weather(row_count, rng)
    zone_temperatures = temperature[:, None] + np.linspace(-1, 1, 5) * rng.uniform(2, 6)
    zone_temperatures += rng.normal(size=(row_count, 1))
    melt_limits = rng.uniform(2, 5) * np.maximum(zone_temperatures, 0)
    snow_fractions = np.clip((2 - zone_temperatures) / 3, 0, 1)
    snow = np.zeros(5)
    water = np.empty(row_count)
    for t, amount in enumerate(_perturb_values(precipitation, 0.25, rng)):
        snow += amount * snow_fractions[t]
        melt = np.minimum(snow, melt_limits[t])
        snow -= melt
        water[t] = np.mean(melt + amount * (1 - snow_fractions[t]))
    runoff = _perturb_values(_compute_runoff(water, evaporation, rng), 0.08, rng)
    return np.column_stack([precipitation, temperature, evaporation]), runoff


def make_soil(row_count, seed):
    """Return the runoff of a warm catchment."""
    rng = np.random.default_rng([seed, 1])
    precipitation, temperature, evaporation = _draw_weather(row_count, rng)
    runoff = _compute_runoff(_perturb_values(precipitation, 0.2, rng), 2.5 * evaporation, rng)
    inputs = np.column_stack([precipitation, temperature, evaporation])
    return inputs, _perturb_values(runoff, 0.08, rng)


def make_reservoir(row_count, seed):
    """Return the discharge of a reservoir that can run dry and can spill."""
    rng = np.random.default_rng([seed, 2])
    precipitation, temperature, _ = _draw_weather(row_count, rng)
    inflow = lfilter([0.3], [1, -0.7], precipitation)
    demand = np.maximum(1 + 0.08 * temperature + 0.4 * _draw_red_noise(row_count, 10, rng), 0)
    demand *= 0.8 * inflow.mean() / demand.mean()
    capacity = rng.uniform(30, 90) * inflow.mean()
    volume = capacity / 2
    discharge = np.empty(row_count)
    for t, amount in enumerate(_perturb_values(inflow, 0.1, rng)):
        release = demand[t] * min(3 * volume / capacity, 1)
        discharge[t] = release + 0.3 * max(volume + amount - release - capacity, 0)
        volume += amount - discharge[t]
    return np.column_stack([inflow, demand]), _perturb_values(discharge, 0.05, rng)


def make_building(row_count, seed):
    """Return the hourly indoor temperature of a building with thermal mass and windows."""
    rng = np.random.default_rng([seed, 3])
    daylight = np.sin(2 * np.pi * np.arange(row_count) / 24)
    outdoor = 8 + 3 * daylight + 5 * _draw_red_noise(row_count, 70, rng)
    sun = np.maximum(daylight, 0) / (1 + np.exp(2 * _draw_red_noise(row_count, 20, rng)))
    heating = np.maximum(_draw_red_noise(row_count, 15, rng), 0)
    is_open = _draw_red_noise(row_count, 6, rng) > 0.9
    gains = 1.2 * heating + 1.5 * sun + 0.1 * _draw_red_noise(row_count, 5, rng)
    coupling, mass_ratio = rng.uniform([0.1, 5], [0.25, 15])
    air = mass = 20.0
    indoor = np.empty(row_count)
    for t in range(row_count):
        exchange = coupling * (mass - air)
        air += gains[t] + exchange + (0.03 + 0.2 * is_open[t]) * (outdoor[t] - air)
        mass -= exchange / mass_ratio
        indoor[t] = air
    inputs = np.column_stack([outdoor, sun, heating, is_open])
    return inputs, indoor + 0.1 * rng.normal(size=row_count)


def make_battery(row_count, seed):
    """Return the hourly grid power of a house with solar panels and a battery."""
    rng = np.random.default_rng([seed, 4])
    daylight = np.maximum(np.sin(2 * np.pi * np.arange(row_count) / 24), 0)
    solar = 6 * daylight / (1 + np.exp(2 * _draw_red_noise(row_count, 60, rng)))
    load = np.exp(0.5 * _draw_red_noise(row_count, 4, rng) - 0.2)
    capacity = rng.uniform(15, 50)
    charge = capacity / 2
    grid = np.empty(row_count)
    for t, surplus in enumerate(solar - _perturb_values(load, 0.1, rng)):
        stored = np.clip(surplus, -0.5 * charge, 0.5 * (capacity - charge))
        charge += stored - 0.05 * abs(stored)
        grid[t] = stored - surplus
    return np.column_stack([solar, load]), grid + 0.05 * rng.normal(size=row_count)


STORAGE_SYSTEMS = {
    "snow": make_snow,
    "soil": make_soil,
    "reservoir": make_reservoir,
    "building": make_building,
    "battery": make_battery,
}
