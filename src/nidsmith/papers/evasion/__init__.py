"""Mari, Zinca and Dobrota (2023): five detectors on NSL-KDD, and a GAN that evades them."""
