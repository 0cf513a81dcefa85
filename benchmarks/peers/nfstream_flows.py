"""A capture to a CSV of flows with nfstream: statistics on, dissection off."""

import sys

from nfstream import NFStreamer

if __name__ == "__main__":
    capture, out, meters = sys.argv[1:]
    streamer = NFStreamer(capture, statistical_analysis=True, n_dissections=0, n_meters=int(meters))
    print(streamer.to_csv(out))
