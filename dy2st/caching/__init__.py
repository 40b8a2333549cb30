"""The graphs that a static function has built, and the lock under which it builds them."""
