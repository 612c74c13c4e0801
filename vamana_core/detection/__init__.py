"""Detector noise, SNRs, injection draws and simulated events."""
