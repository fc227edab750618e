"""YuniKorn's gangs: flags, originators, replacement and timeouts."""
