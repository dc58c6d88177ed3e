"""What VALL-E and SoundStorm share: both learn a codec's codes from scratch."""
