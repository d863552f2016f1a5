#include <nanobind/nanobind.h>
#include <nanobind/operators.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "arrays.h"
#include "kernel.h"
#include "unlocked.h"
#include "values.h"

namespace anymetal::python {
namespace {

namespace nb = nanobind;
using namespace nb::literals;

nb::object error_class(const char* name) {
  return nb::module_::import_("anymetal.errors").attr(name);
}

/// Diagnostics quote source files, which need not be UTF-8.
nb::object to_text(std::string_view text) {
  return nb::steal(
      PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), "replace"));
}

void translate_errors(const std::exception_ptr& exception, void* /*payload*/) {
  const auto raise = [](const char* name, const Error& error, auto... details) {
    const nb::object type = error_class(name);
    PyErr_SetObject(type.ptr(), type(to_text(error.what()), details...).ptr());
  };
  try {
    std::rethrow_exception(exception);
  } catch (const CompileError& error) {
    const SourceLocation& where = error.location();
    raise("CompileError", error, to_text(where.file), where.line, where.column);
  } catch (const LaunchError& error) {
    raise("LaunchError", error);
  } catch (const DeviceError& error) {
    raise("DeviceError", error);
  } catch (const Error& error) {
    raise("Error", error);
  }
}

void warn_in_python(const std::string& message) {
  const nb::gil_scoped_acquire locked;
  if (PyErr_WarnEx(error_class("StrayReadWarning").ptr(), message.c_str(), 1) != 0) {
    throw nb::python_error();
  }
}

void bind_devices(nb::module_& module) {
  nb::class_<Device> device(module, "Device");
  const auto property = [&](const char* name, auto field) {
    device.def_prop_ro(name, [field](const Device& self) { return self.info().*field; });
  };
  property("name", &DeviceInfo::name);
  property("description", &DeviceInfo::description);
  property("architecture", &DeviceInfo::architecture);
  property("cores", &DeviceInfo::cores);
  property("memory", &DeviceInfo::memory);
  property("max_threads_per_threadgroup", &DeviceInfo::max_threads_per_threadgroup);
  property("max_threadgroup_memory", &DeviceInfo::max_threadgroup_memory);
  property("native_half", &DeviceInfo::native_half);
  property("native_bfloat", &DeviceInfo::native_bfloat);
  device
      .def(
          "__init__",
          [](Device* self, std::string_view name) { new (self) Device(Device::named(name)); },
          "name"_a)
      .def_prop_ro("matrix_formats",
                   [](const Device& self) {
                     std::vector<std::string_view> names;
                     for (const ElementType format : self.info().matrix_formats) {
                       names.push_back(name_of(format));
                     }
                     return names;
                   })
      .def("synchronize", &Device::synchronize, nb::call_guard<Unlocked>())
      .def(nb::self == nb::self)  // NOLINT(misc-redundant-expression)
      .def("__hash__", [](const Device& self) { return nb::hash(nb::cast(self.info().name)); })
      .def("__repr__", [](const Device& self) { return "Device('" + self.info().name + "')"; });
  module.def("devices", &Device::all, nb::call_guard<Unlocked>());

  nb::class_<DeviceArray>(module, "DeviceArray")
      .def(nb::init<nb::handle, Device>(), "array"_a, "device"_a)
      .def("copy_to", &DeviceArray::copy_to, "array"_a);
}

void bind_kernels(nb::module_& module) {
  nb::class_<Parameter>(module, "Parameter")
      .def_ro("name", &Parameter::name)
      .def_ro("type", &Parameter::declared_type)
      .def_ro("index", &Parameter::index)
      .def_ro("builtin", &Parameter::builtin)
      .def_ro("is_writable", &Parameter::is_writable)
      .def_ro("is_optional", &Parameter::is_optional)
      .def("__repr__",
           [](const Parameter& self) {
             return "<Parameter " + self.declared_type + " " + self.name + ">";
           })
      .def_prop_ro("element", [](const Parameter& self) { return name_of(self.type.element); })
      .def_prop_ro("kind", [](const Parameter& self) {
        return std::array{"buffer", "threadgroup_memory", "builtin"}.at(
            static_cast<std::size_t>(self.kind));
      });

  nb::class_<Kernel>(module, "Kernel")
      .def_prop_ro("name", [](const Kernel& self) { return self.info().name; })
      .def("__repr__",
           [](const Kernel& self) { return to_text("<Kernel " + self.info().name + ">"); })
      .def_prop_ro("parameters", [](const Kernel& self) { return self.info().parameters; })
      .def(
          "__call__",
          [](Kernel& self, const nb::args& values, nb::handle threads, nb::handle threadgroups,
             nb::handle group_size, nb::handle threadgroup_memory, nb::handle constants) {
            self.launch(values, {threads, threadgroups, group_size, threadgroup_memory, constants});
          },
          "arguments"_a, "threads"_a = nb::none(), "threadgroups"_a = nb::none(),
          "group_size"_a = nb::none(), "threadgroup_memory"_a = nb::none(),
          "constants"_a = nb::none());
}

std::string emit(const Library& library, std::string_view kernel, std::string_view form,
                 nb::handle constants, nb::handle group_size) {
  static const std::map<std::string_view, CodeForm> forms{
      {"ir", CodeForm::ir}, {"asm", CodeForm::assembly}, {"ptx", CodeForm::ptx}};
  if (!forms.contains(form)) throw Error("the forms of code are ir, asm and ptx");
  const FunctionConstants values = to_constants(constants, library);
  const Size size = to_size(group_size, "group_size");
  const Unlocked unlocked;
  return library.emit(kernel, forms.at(form), values, size);
}

void bind_libraries(nb::module_& module) {
  nb::class_<CompileOptions>(module, "CompileOptions")
      .def(nb::init<std::vector<std::filesystem::path>, std::map<std::string, std::string>, bool,
                    bool>(),
           "include_dirs"_a, "defines"_a, "fast_math"_a, "guards"_a);

  nb::class_<Library>(module, "Library")
      .def_static(
          "compile",
          [](const nb::bytes& source, const CompileOptions& options, const std::string& name) {
            const std::string_view text(source.c_str(), source.size());
            const Unlocked unlocked;
            return Library::compile(text, options, name);
          },
          "source"_a, "options"_a, "name"_a)
      .def_static("compile_file", &Library::compile_file, "path"_a, "options"_a,
                  nb::call_guard<Unlocked>())
      .def_prop_ro("kernel_names",
                   [](const Library& self) {
                     nb::list names;
                     for (const KernelInfo& kernel : self.kernels()) {
                       names.append(to_text(kernel.name));
                     }
                     return names;
                   })
      .def_prop_ro("function_constants",
                   [](const Library& self) {
                     std::map<std::string, std::uint32_t> indices;
                     for (const auto& constant : self.function_constants()) {
                       indices[constant.name] = constant.index;
                     }
                     return indices;
                   })
      .def_prop_ro("warnings", [](const Library& self) { return to_text(self.warnings()); })
      .def(
          "kernel", [](const Library& self, std::string_view name) { return Kernel(self, name); },
          "name"_a)
      .def("emit", &emit, "kernel"_a, "form"_a, "constants"_a.none(), "group_size"_a);
}

}  // namespace
}  // namespace anymetal::python

NB_MODULE(_native, module) {
  using namespace anymetal::python;
  nanobind::set_leak_warnings(false);  // Daemon threads hold kernels to the end.
  nanobind::register_exception_translator(translate_errors);
  anymetal::set_warning_handler(warn_in_python);
  bind_devices(module);
  bind_kernels(module);
  bind_libraries(module);
}
