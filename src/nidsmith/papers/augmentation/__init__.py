"""Zhao, Fok and Thing (2024): GAN rows for the Botnet class of CIC-IDS2017."""
