"""What a study is made of: claims, profiles and the base class. Nothing here knows a paper, or pytest."""
