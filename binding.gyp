# Builds what ships. CMakeLists.txt builds the same sources for development.
{
  # 'win' on another system means a cross-build with MinGW: see scripts/prebuild/toolchains.js.
  'variables': {'target_os%': '<(OS)'},
  'target_defaults': {
    'cflags!': ['-O3'],
    'cflags': ['-O2', '-Wno-missing-field-initializers'],
    'msvs_settings': {'VCCLCompilerTool': {'AdditionalOptions': ['/utf-8', '/bigobj']}},
    'conditions': [
      ['target_os=="win"', {
        'defines': ['NOMINMAX', 'WIN32_LEAN_AND_MEAN'],
      }, {
        'cflags': ['-fvisibility=hidden'],
        # Node unloads an addon with the last worker that used it, but other threads may still be inside it.
        'ldflags': ['-Wl,-z,nodelete'],
        'libraries': ['-ldl'],
      }],
      ['target_os=="win" and OS!="win"', {
        'ldflags!': ['-rdynamic'],
        'ldflags': ['-static'],
      }],
    ],
  },
  'targets': [
    {
      'target_name': 'gpuscope',
      'sources': ['<!(node scripts/unity-source.js addon native/nvml native/sampler native/addon)'],
      'include_dirs': ["<!(node -p \"require('node-addon-api').include_dir\")"],
      'defines': [
        'NAPI_VERSION=8',
        'NAPI_CPP_EXCEPTIONS',
        'NODE_API_SWALLOW_UNTHROWABLE_EXCEPTIONS',
        'NODE_API_NO_EXTERNAL_BUFFERS_ALLOWED',
      ],
      'defines!': ['_HAS_EXCEPTIONS=0'],
      'cflags_cc!': ['-fno-exceptions'],
      'msvs_settings': {'VCCLCompilerTool': {'ExceptionHandling': 1}},
      'conditions': [
        ['target_os=="win" and OS!="win"', {'libraries': ['../libnode_api.a']}],
      ],
    },
    {
      'target_name': 'gpuscope_nvml_simulator',
      'sources': ['<!(node scripts/unity-source.js simulator native/simulator)'],
      'win_delay_load_hook': 'false',
      # Set this late to outrank node-gyp's 'node', which loaders would take for the addon.
      'target_conditions': [
        ['"<(target_os)"=="win"', {'product_extension': 'dll'}, {'product_extension': 'so'}],
      ],
      'conditions': [
        ['target_os!="win"', {'ldflags': ['-Wl,--version-script=../native/simulator/exports.map']}],
      ],
    },
  ],
  'conditions': [
    ['target_os=="linux"', {
      'targets': [
        {
          'target_name': 'gpuscope_supervisor',
          'type': 'executable',
          'sources': ['<!(node scripts/unity-source.js supervisor native/supervisor)'],
          'cflags_cc!': ['-fno-exceptions'],
          'ldflags!': ['-rdynamic', '-Wl,-z,nodelete'],
        },
      ],
    }],
  ],
}
