"""From a slide to maps and scores, and the stored result."""
