"""Words, sentences, times and file formats. Nothing here knows what lorelog stores."""
