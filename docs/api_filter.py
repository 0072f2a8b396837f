"""A Griffe extension that keeps stored constructor arguments out of the API reference."""

import griffe


class WithoutStoredArguments(griffe.Extension):
    """`self.epochs = epochs` says nothing that the list of parameters has not."""

    def on_class_members(self, *, cls, **_):
        if "__init__" not in cls.members:
            return
        for parameter in cls.members["__init__"].parameters:
            member = cls.members.get(parameter.name)
            if member is not None and member.is_attribute and not member.has_docstring:
                cls.del_member(parameter.name)
