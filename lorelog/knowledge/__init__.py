"""Knowledge bases: folders of text that the project wrote down, made searchable."""
