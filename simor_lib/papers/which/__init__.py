"""Our own study: is it many targets that help, or the right one?"""
