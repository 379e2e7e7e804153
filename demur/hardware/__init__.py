"""Readings from NVML and psutil, and the energy meter."""
